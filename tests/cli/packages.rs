//! Cached environments, made from a wheel that the test builds.

use crate::case;
use crate::support::{PYTHON, Project, Ran};

const BUILD_WHEEL: &str = r#"
import zipfile
with zipfile.ZipFile("tiny-1.2-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tiny.py", "def fail(): raise KeyError")
    wheel.writestr("tiny-1.2.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.2\n")
    wheel.writestr("tiny-1.2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("tiny-1.2.dist-info/RECORD", "")
"#;

#[test]
fn an_environment_is_made_once_and_mended_if_half_made() {
    let rest = "packages = ['./tiny-1.2-py3-none-any.whl']\nrequires = ['tiny>=1.2,<2']\nexpect.frames = ['<module>', { file = 'tiny.py' }]";
    let project = Project::with_case(&case("import tiny\ntiny.fail()", rest));
    let run = || {
        Ran::of(
            project
                .command_with_packages("run --deny-skips")
                .env("TRYTRACE_CACHE_DIR", project.path("cache")),
        )
    };
    run().exits(2).says("cannot install ./tiny-1.2");

    Ran::of(project.tool(&*PYTHON).args(["-c", BUILD_WHEEL])).exits(0);
    let together = std::thread::scope(|scope| {
        [scope.spawn(run), scope.spawn(run)].map(|thread| thread.join().unwrap())
    });
    assert_eq!(together.iter().filter(|ran| ran.exits(0).stderr.contains("installing")).count(), 1);
    run().exits(0).does_not_say("installing");
}

#[test]
fn fallback_packages_wait_until_the_preload_is_missing() {
    let project = Project::with_case(&case(
        "1 / 0",
        "preload = ['tiny']\nfallback-packages = ['./absent.whl']\nexpect.frames = ['<module>']",
    ));
    let run = || {
        Ran::of(
            project.command_with_packages("run").env("TRYTRACE_CACHE_DIR", project.path("cache")),
        )
    };
    project.write("tiny.py", "");
    run().exits(0);
    std::fs::remove_file(project.path("tiny.py")).unwrap();
    run().exits(2).says("cannot install ./absent.whl");
}

/// `trytrace run` with a cache of the project's own, and no environment active.
fn run_in(project: &Project, flags: &str) -> std::process::Command {
    let mut command = project.command_with_packages(&format!("run {flags}"));
    command.env("TRYTRACE_CACHE_DIR", project.path("cache")).env_remove("VIRTUAL_ENV");
    command
}

const RAISES_ITS_STATE: &str = "import tiny\nraise ValueError(tiny.STATE)";

#[test]
#[cfg(unix)]
fn the_projects_own_environment_comes_before_a_download_and_is_named() {
    let project = Project::new();
    Ran::of(project.tool(&*PYTHON).args(["-m", "venv", "--without-pip", ".venv"])).exits(0);
    let library = project.path(".venv/lib").read_dir().unwrap().next().unwrap().unwrap().path();
    let site = format!("{}/site-packages", library.display());
    project.write(&format!("{site}/tiny.py"), "STATE = 'own'");
    project.write(&format!("{site}/tiny-1.2.dist-info/METADATA"), "Name: tiny\nVersion: 1.2\n");
    for keys in ["fallback-packages = ['./absent.whl']", "packages = ['tiny>=1']", ""] {
        let rest = format!("preload = ['tiny']\n{keys}\nexpect.message = 'own'");
        project.write("cases/case.toml", case(RAISES_ITS_STATE, &rest));
        let tests = Ran::of(&mut run_in(&project, "--format json")).exits(0).tests();
        let tested = &tests[0]["environment"];
        assert_eq!(tested["interpreter"], project.path(".venv/bin/python").to_str().unwrap());
        assert_eq!(tested["packages"][0]["version"], "1.2");
        Ran::of(&mut run_in(&project, "")).says("(.venv/bin/python), tiny 1.2 (.venv/lib/");
        assert_eq!(tested["packages"][0]["folder"], format!("{site}/tiny.py"));
    }
    let rest = "packages = ['tiny>=2']\nexpect.message = 'own'";
    project.write("cases/case.toml", case(RAISES_ITS_STATE, rest));
    let mut offline = run_in(&project, "");
    offline.env("UV_OFFLINE", "1").env("PIP_NO_INDEX", "1");
    Ran::of(&mut offline).exits(2).says("cannot install tiny>=2");
}

#[test]
fn a_local_package_is_tested_as_it_is_now() {
    let rest = "packages = ['libs/tiny']\nexpect.message = 'first'";
    let project = Project::with_case(&case(RAISES_ITS_STATE, rest));
    let manifest = "[project]\nname = 'tiny'\nversion = '1'\ndescription = ''\n\
                    [build-system]\nrequires = ['flit_core==3.9.0']\nbuild-backend = 'flit_core.buildapi'";
    project
        .write("libs/tiny/pyproject.toml", manifest)
        .write("libs/tiny/tiny.py", "STATE = 'first'");
    let run = || Ran::of(&mut run_in(&project, ""));
    run().exits(0);
    run().exits(0).does_not_say("installing");
    project.edit("libs/tiny/tiny.py", "first", "second");
    run().exits(1).says("second");
}

#[test]
#[cfg(unix)]
fn neither_a_projects_overrides_nor_a_broken_uv_change_what_is_installed() {
    use std::os::unix::fs::PermissionsExt;
    let rest = "packages = ['six==1.14.0']\nexpect.message = '1.14.0'";
    let project = Project::with_case(&case("import six\nraise ValueError(six.__version__)", rest));
    project.write("pyproject.toml", "[tool.uv]\noverride-dependencies = ['six==1.16.0']");
    project.write("pins.txt", "six==1.16.0");
    let pins = ["UV_OVERRIDE", "PIP_CONSTRAINT"].map(|name| (name, project.path("pins.txt")));
    Ran::of(run_in(&project, "").envs(pins.clone())).exits(0);

    std::fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("shims/uv", "#!/bin/sh\nexit 127");
    std::fs::set_permissions(project.path("shims/uv"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", project.path("shims").display(), std::env::var("PATH").unwrap());
    Ran::of(run_in(&project, "").envs(pins).env("PATH", path)).exits(0);
}
