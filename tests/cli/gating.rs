//! Skips and shards.

use crate::PASSING;
use crate::support::Project;

#[test]
fn an_unmet_requirement_is_a_skip_with_its_reason() {
    let other_system = if cfg!(windows) { "unix" } else { "windows" };
    for (requirement, reason) in [
        ("python>=3, <3.2", "requires python>=3, <3.2, but python is 3."),
        ("absent>=1", "absent is not installed"),
        ("rust<1", "but rust is 1."),
        (other_system, "but this is"),
    ] {
        let project = Project::with_case(&format!("requires = ['{requirement}']\n{PASSING}"));
        project.run("run").exits(2).says(reason).says("nothing was checked");
        project.write("cases/other.toml", PASSING);
        project.run("run").exits(0).says(reason).says("1 passed, 0 failed, 1 skipped");
        assert_eq!(project.run("run --format json").tests()[0]["status"], "skipped");
        project.run("run --deny-skips").exits(1).says(reason);
    }
}

#[test]
fn a_met_requirement_runs_and_a_missing_python_is_no_skip() {
    let project =
        Project::with_case(&format!("requires = ['python==3', 'python!=3.2', 'json']\n{PASSING}"));
    project.run("run --deny-skips").exits(0).says("1 passed");
    project.run("run --python absent").exits(2);
}

#[test]
fn a_shard_may_skip_everything_unless_all_of_them_do() {
    let project = Project::with_case(&format!("requires = ['python<3']\n{PASSING}"));
    let codes = || (1..=3).map(|index| project.run(&format!("run --shard {index}/3")).code);
    assert!(codes().any(|code| code == Some(2)));
    project.write("cases/other.toml", PASSING);
    let is_alone = |index| project.run(&format!("run --list --shard {index}/3")).stdout == "case\n";
    assert!((1..=3).any(is_alone));
    assert!(codes().all(|code| code == Some(0)));
}

#[test]
fn shards_run_every_test_once_and_keep_their_cases() {
    let project = Project::new();
    let add = |index: usize| {
        project.write(
            &format!("cases/case{index}.toml"),
            format!("mode = {{ a = {{}}, b = {{}} }}\n{PASSING}"),
        )
    };
    let names = |flags: &str| -> Vec<String> {
        project
            .run(&format!("run --list {flags}"))
            .exits(0)
            .stdout
            .lines()
            .map(str::to_owned)
            .collect()
    };
    (0..30).for_each(|index| _ = add(index));
    let shards = [1, 2, 3].map(|index| names(&format!("--shard {index}/3")));
    let (mut together, mut all) = (shards.concat(), names(""));
    together.sort();
    all.sort();
    assert_eq!(together, all);
    assert!(shards.iter().all(|shard| shard.len() >= 10 && shard.len() % 2 == 0));

    add(100);
    let after = names("--shard 1/3");
    assert!(shards[0].iter().all(|name| after.contains(name)));
    assert_eq!(
        project.run("run --shard 2/3 --format json").exits(0).tests().len(),
        names("--shard 2/3").len()
    );
    project.run("run --shard 0/3").exits(2);
    project.run("run --shard 4/3").exits(2);
}

#[test]
fn a_checkout_has_its_own_version_or_a_bound_on_it_is_an_error() {
    let keys = "requires = ['fw>=1', 'extra']\nenv.PYTHONPATH = '{project}/vendor'";
    let project = Project::with_case(&format!("{keys}\n{PASSING}"));
    project.write("vendor/extra.py", "").write("fw.py", "print(end='hello')\n__version__ = '1.2'");
    project.run("run --deny-skips").exits(0);
    project.write("fw.py", "__version__ = '0.9'").run("run").says("fw is 0.9");
    project.write("fw.py", "").run("run").exits(2).says("the version of fw is not known");
}

#[test]
fn tools_and_npm_packages_can_be_required_and_an_unclear_name_is_an_error() {
    let project = Project::new();
    project.write("node_modules/@acme/kit/package.json", r#"{ "version": "2.1.0-beta.1" }"#);
    for (requirement, status) in [
        ("cargo>=1.50", "passed"),
        ("nodejs>=4", "passed"),
        ("tool:rustc<1", "skipped"),
        ("tool:no-such-tool", "skipped"),
        ("npm:@acme/kit~=2.1", "passed"),
        ("npm:@acme/kit>=3", "skipped"),
        ("npm:absent", "skipped"),
        ("pypi:sh", "skipped"),
        ("posix", if cfg!(unix) { "passed" } else { "skipped" }),
        ("sort", "error"),
    ] {
        project.write("cases/case.toml", format!("requires = ['{requirement}']\n{PASSING}"));
        assert_eq!(project.run("run --format json").tests()[0]["status"], status, "{requirement}");
    }
    project.write("cases/case.toml", "language = 'node'\nsource = 'x'\nrequires = ['jest']");
    project.run("run").exits(2).says("`npm:jest`");
}
