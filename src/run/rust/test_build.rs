//! How Cargo built the test binary that is running, so that programs can be built in the same way.

use std::path::Path;

use crate::problem::Problem;

/// A profile and a choice of features.
pub(super) struct TestBuild {
    pub(super) profile: String,
    /// `None` for the default features.
    pub(super) features: Option<Vec<String>>,
    /// Whether this process is one of the package's own tests, and not `trytrace` for example.
    pub(super) is_running: bool,
}

impl Default for TestBuild {
    /// What a plain `cargo test` builds.
    fn default() -> Self {
        TestBuild { profile: "test".to_owned(), features: None, is_running: false }
    }
}

impl TestBuild {
    /// Cargo tells a test neither its profile nor its features. But the test's path,
    /// `target/PROFILE/deps/NAME-HASH`, has the one, and leads to Cargo's record of the other.
    pub(super) fn of(package: &str, has_features: bool, target: &Path) -> Result<Self, Problem> {
        let test = std::env::current_exe().unwrap_or_default();
        let hash = test.file_stem().and_then(|name| Some(name.to_str()?.rsplit_once('-')?.1));
        let profile_folder = test.parent().filter(|at| at.ends_with("deps")).and_then(Path::parent);
        let Some((hash, folder)) = hash.zip(profile_folder) else { return Ok(Self::default()) };
        let name = folder.file_name().unwrap_or_default().to_string_lossy();

        // nextest unpacks an archive elsewhere, and by default without the records.
        let mut records = [folder.to_owned(), target.join(&*name)]
            .into_iter()
            .map(|folder| folder.join(format!(".fingerprint/{package}-{hash}")));
        let features = records.find_map(|record| recorded_features(&record));
        if features.is_none() {
            if std::env::var_os("CARGO_PKG_NAME").is_none_or(|running| running != package) {
                return Ok(Self::default());
            }
            if has_features && std::env::var_os("NEXTEST").is_some() {
                return Err(Problem::new(format!(
                    "cannot tell which features of `{package}` this test was built with\n\
                     Put Cargo's record of them in the archive. Under `[profile.default]` in .config/nextest.toml, add:\n\
                     archive.include = [{{ path = \"{name}/.fingerprint\", relative-to = \"target\" }}]"
                )));
            }
        }
        let profile = if name == "debug" { "test" } else { &name };
        Ok(TestBuild { profile: profile.to_owned(), features, is_running: true })
    }

    /// The arguments that ask Cargo for the same.
    pub(super) fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![format!("--profile={}", self.profile)];
        if let Some(features) = &self.features {
            arguments.push("--no-default-features".to_owned());
            arguments.push(format!("--features={}", features.join(",")));
        }
        arguments
    }
}

fn recorded_features(record: &Path) -> Option<Vec<String>> {
    let mut files = std::fs::read_dir(record).ok()?.flatten().map(|entry| entry.path());
    let file = files.find(|path| path.extension().is_some_and(|ending| ending == "json"))?;
    let record: serde_json::Value = serde_json::from_slice(&std::fs::read(file).ok()?).ok()?;
    serde_json::from_str(record["features"].as_str()?).ok()
}
