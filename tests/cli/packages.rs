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
