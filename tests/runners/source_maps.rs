//! The reference translation of source maps, against Node's own.

use crate::assert_breaks;
use crate::support::Project;

/// terser 5.31's output for a `placeOrder` that calls `checkStock`, with both names changed.
const MINIFIED: &str = "function o(o){if(o>2)throw new RangeError(\"out of stock\")}function n(n){o(n)}n(3);\n\
                        //# sourceMappingURL=orders.map";
const MAP: &str = r#"{"version":3,"names":["checkStock","count","RangeError","placeOrder"],"sources":["webpack://shop/./src/orders.js"],"mappings":"AAAA,SAASA,EAAWC,GAClB,GAAIA,EAAQ,EAAG,MAAM,IAAIC,WAAW,eACtC,CAEA,SAASC,EAAWF,GAClBD,EAAWC,EACb,CAEAE,EAAW"}"#;

fn translated_by_node(program: &str) -> Project {
    let project = Project::with_case(
        "program = 'orders.js'\nsnapshot = false\nmodes = ['node']\nmode.reference.filter = 'source_map'\n\
         mode.node = { env.NODE_OPTIONS = '--enable-source-maps', baseline = 'reference' }",
    );
    project.write("cases/orders.js", program).write("cases/orders.map", MAP);
    project
}

#[test]
fn a_translator_may_restore_a_function_s_name_but_not_give_it_another() {
    let project = translated_by_node(MINIFIED);
    project.run("run").exits(0);

    // A translator that takes the name at the frame's own place gets that of what it calls.
    let printed = |name: &str| {
        let place = "webpack://shop/src/orders.js";
        let stack = format!(
            "RangeError: out of stock\\n    at {name} ({place}:2:24)\\n    at n ({place}:6:3)\\n    \
             at Object.<anonymous> ({place}:9:1)"
        );
        format!(
            "program = 'orders.js'\nsnapshot = false\nmodes = ['own']\nmode.reference.filter = 'source_map'\n\
             [mode.own]\nbaseline = 'reference'\nsource = 'console.error(\"{stack}\"); process.exitCode = 1'\n\
             language = 'node'"
        )
    };
    for name in ["o", "checkStock"] {
        project.write("cases/case.toml", printed(name)).run("run").exits(0);
    }
    for name in ["RangeError", "placeOrder", "count"] {
        project.write("cases/case.toml", printed(name));
        assert_breaks(&project, &["location"]);
    }
}

#[test]
fn a_dependency_that_does_not_ship_its_map_keeps_its_frames() {
    let program = "function pay() { throw new Error('refused') }\nrequire('jobs')(pay)";
    let project = translated_by_node(&format!("{program}\n//# sourceMappingURL=orders.map"));
    let map = r#"{"version":3,"sources":["shop.ts"],"names":[],"mappings":"AASA;AAUA"}"#;
    project.write("cases/orders.map", map);
    let jobs = "module.exports = function submit(task) { task() };\n//# sourceMappingURL=gone.map";
    project.write("node_modules/jobs/index.js", jobs);
    project.run("run --format json").exits(0).says("jobs/index.js");
}
