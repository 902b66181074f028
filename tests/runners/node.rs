//! Node cases, and source maps.

use crate::support::Project;
use crate::{assert_breaks, classes, shipped};

const CALLER: &str = "exports.call = function call(callback) { callback(); };";

fn install(project: &Project, folder: &str, name: &str) {
    project.write(&format!("{folder}/package.json"), format!(r#"{{"name": "{name}"}}"#));
    project.write(&format!("{folder}/index.js"), CALLER);
}

#[test]
fn the_host_and_its_packages_can_be_required_and_imported() {
    let project = Project::new();
    install(&project, "apps/shop", "@acme/shop");
    install(&project, "apps/shop/node_modules/near", "near");
    install(&project, "node_modules/@acme/hoisted", "@acme/hoisted");
    let names = [("shop", "@acme/shop"), ("near", "near"), ("far", "@acme/hoisted")];
    let required = names.map(|(name, from)| format!("const {name} = require('{from}');\n"));
    let imported = names.map(|(name, from)| format!("import {name} from '{from}';\n"));
    let calls = "shop.call(() => near.call(() => far.call(() => { throw new Error('deep'); })));";
    let settings = "language = 'node'\nsnapshot = false\nexpect.frames = [\
        { source = 'shop.call' }, { file = 'index.js' }, {}, { file = 'near/index.js' }, {},\
        { file = '@acme/hoisted/index.js' }, { source = 'shop.call' }]";
    project.write("apps/shop/cases/trytrace.toml", settings);
    for (case, lines) in [("required", &required), ("imported", &imported)] {
        let source = format!("source = '''\n{}{calls}'''", lines.concat());
        project.write(&format!("apps/shop/cases/{case}.toml"), source);
    }
    project.write("apps/shop/cases/on_disk.cjs", required.concat() + calls);
    project.write("apps/shop/cases/on_disk.toml", "program = 'on_disk.cjs'");
    project.write("apps/shop/cases/module.mjs", imported.concat() + calls);
    project.write("apps/shop/cases/module.toml", "program = 'module.mjs'");
    project.run("run apps/shop/cases").exits(0).says("4 passed");
    assert!(project.has("apps/shop/node_modules/near/index.js"));
}

#[test]
fn a_failed_import_has_no_frame_of_the_harness() {
    let project = Project::with_case("program = 'app.mjs'\nexpect.message = 'missing.js'");
    install(&project, ".", "shop");
    project.write("cases/app.mjs", "import 'shop/missing.js';");
    assert_eq!(classes(&project), [""; 0]);
}

#[test]
fn an_error_keeps_the_frames_that_it_shares_with_its_causes() {
    let project = Project::with_case(
        r#"
        language = "node"
        snapshot = false
        source = """
        function read() { throw new Error("first"); }
        function parse() { try { read(); } catch (cause) { throw new Error("second", { cause }); } }
        function load() { try { parse(); } catch (cause) { throw new Error("third", { cause }); } }
        function start() { load(); }
        function boot() { start(); }
        function main() { boot(); }
        main();
        """
        expect.frames = [{}, "main", "boot", "start", "load"]
        expect.cause.frames = [{}, "main", "boot", "start", "load", "parse"]
        "#,
    );
    project.run("run").exits(0);
}

#[test]
fn a_deep_stack_is_whole() {
    let project = Project::with_case(
        r#"
        language = "node"
        snapshot = false
        source = '''
        function descend(n) {
          if (n === 0) throw new Error("bottom");
          descend(n - 1);
        }
        descend(300);
        '''
        expect.frames = [{ source = "descend(300)" }, { function = "descend", times = 301 }]
        "#,
    );
    project.run("run").exits(0);
}

#[test]
#[cfg(unix)]
fn a_name_picks_a_linked_package_and_no_look_alike() {
    let project = Project::with_case(
        r#"
        language = "node"
        internal = ["@acme/tasks", "queue"]
        files."queue/index.js" = "exports.call = (callback) => callback();"
        source = '''
        const fail = () => { throw new Error("late"); };
        const queued = () => require("queue").call(() => require("./queue").call(fail));
        require("@acme/tasks").call(queued);
        '''
        "#,
    );
    install(&project, "packages/tasks", "@acme/tasks");
    install(&project, "node_modules/queue", "queue");
    std::fs::create_dir(project.path("node_modules/@acme")).unwrap();
    let link = project.path("node_modules/@acme/tasks");
    std::os::unix::fs::symlink(project.path("packages/tasks"), link).unwrap();
    let expected = [
        "main.js user",
        "packages/tasks/index.js internal",
        "main.js user",
        "queue/index.js internal",
        "main.js user",
        "queue/index.js user",
        "main.js user",
    ];
    assert_eq!(classes(&project), expected);
}

#[test]
fn the_cases_are_no_part_of_the_package_that_they_test() {
    let project = Project::with_case("program = 'app.js'\ninternal = ['shop']");
    install(&project, ".", "shop");
    project.write("cases/app.js", "require('shop').call(require('./steps'));");
    project.write("cases/steps.js", "module.exports = () => { throw new Error('no'); };");
    let expected = ["cases/app.js user", "index.js internal", "cases/steps.js user"];
    assert_eq!(classes(&project), expected);
}

#[test]
fn a_boundary_in_the_wrong_place_leaks_or_loses_frames() {
    let case = "cases/node/capture_stack_trace.toml";
    for (boundary, rule) in [("fail", "leak"), ("ensurePositive.caller", "lost-frame")] {
        let project = shipped(case);
        project.write("cases/node/trytrace.toml", "preset = 'node'");
        project.edit(case, "`, ensurePositive)", &format!("`, {boundary})"));
        project.edit(case, "frames = ", "# frames = ");
        assert_breaks(&project, &[rule]);
    }
}

fn typescript() -> Project {
    let project = shipped("cases/node/typescript.toml");
    for ending in ["ts", "js", "js.map"] {
        project.copy(&format!("cases/node/typescript/orders.{ending}"));
    }
    project
}

#[test]
fn a_stack_left_in_compiled_code_fails_against_the_source_map() {
    let project = typescript();
    project.run("run").exits(0).says("2 passed");
    project.edit("cases/node/typescript.toml", "--enable-source-maps", "");
    let ran = project.run("run --format json --mode node");
    assert!(ran.exits(1).rules().contains(&"lost-frame".to_owned()));
}

#[test]
fn a_broken_source_map_cannot_be_checked() {
    let project = typescript();
    project.write("cases/node/typescript/orders.js.map", "{");
    project.run("run --mode reference").exits(2).says("cannot read the source map");
}

#[test]
fn an_error_keeps_the_frames_that_it_shares_with_an_assigned_cause() {
    let project = Project::with_case(
        r#"
        language = "node"
        snapshot = false
        source = """
        function load() { const error = new Error("second"); error.cause = new Error("first"); throw error; }
        function start() { load(); }
        function main() { start(); }
        main();
        """
        expect.frames = [{}, "main", "start", "load"]
        expect.cause.message = "first"
        "#,
    );
    project.run("run").exits(0);
}
