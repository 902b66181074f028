//! One item of `requires`: a platform, or a tool or package with bounds on its version.

use pep440_rs::{Operator, Version, VersionSpecifier, VersionSpecifiers};

use crate::problem::Problem;
use crate::toml::Node;

/// Each way to write a platform, with its name in `std::env::consts`.
const PLATFORMS: &[(&str, &str)] = &[
    ("linux", "linux"),
    ("macos", "macos"),
    ("darwin", "macos"),
    ("mac", "macos"),
    ("osx", "macos"),
    ("windows", "windows"),
    ("win32", "windows"),
    ("unix", "unix"),
    ("posix", "unix"),
    ("freebsd", "freebsd"),
    ("x86_64", "x86_64"),
    ("amd64", "x86_64"),
    ("aarch64", "aarch64"),
    ("arm64", "aarch64"),
];

/// The programs that need no `tool:` before their names.
const TOOLS: &[&str] = &[
    "bash", "bun", "cargo", "deno", "gcc", "git", "go", "java", "javac", "node", "npm", "perl",
    "php", "ruby", "rustc",
];

pub(crate) struct Requirement {
    pub(crate) written: String,
    pub(crate) subject: Subject,
    bounds: VersionSpecifiers,
}

/// Ordered by the cost of finding out, so that a cheap refusal spares an install.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Platform(&'static str),
    NpmPackage(String),
    Tool(String),
    Python,
    PythonPackage(String),
    /// A name with no prefix, which is taken for a Python package.
    Unprefixed(String),
}

impl Requirement {
    pub(super) fn read(node: &Node) -> Result<Requirement, Problem> {
        let written = node.string()?;
        let name_end = written.find(['<', '>', '=', '!', '~']).unwrap_or(written.len());
        let (name, bounds) = written.split_at(name_end);
        let subject = Subject::read(name.trim()).map_err(|why| node.place.problem(why))?;
        let bounds: VersionSpecifiers =
            bounds.trim_end_matches([',', ' ']).parse().map_err(|_| {
                node.place
                    .problem(format!("expected versions as in \">=3.11,<4\", found `{bounds}`"))
            })?;
        if matches!(subject, Subject::Platform(_)) && !bounds.is_empty() {
            return Err(node.place.problem("a platform has no version"));
        }
        Ok(Requirement { written, subject, bounds })
    }

    pub(crate) fn has_bounds(&self) -> bool {
        !self.bounds.is_empty()
    }

    /// Whether `version` is within the bounds. `None` if it is no version at all.
    pub(crate) fn accepts(&self, version: &str) -> Option<bool> {
        let is_package = matches!(self.subject, Subject::PythonPackage(_) | Subject::Unprefixed(_));
        // Tools spell versions in their own ways, as in `3.1.2p20` and `1.96.0-nightly`.
        let numbers = version.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let version = version.parse().ok().filter(|_| is_package);
        let version: Version = version.or_else(|| numbers.trim_end_matches('.').parse().ok())?;
        Some(self.bounds.iter().all(|bound| holds(bound, &version)))
    }
}

/// PEP 440, except that a short bound stands for its whole series: 3.11.7 is `==3.11`, and not `>3.11`.
fn holds(bound: &VersionSpecifier, version: &Version) -> bool {
    use Operator::{Equal, GreaterThan, LessThanEqual, NotEqual};
    let parts = bound.version().release().len();
    let is_series = matches!(bound.operator(), Equal | NotEqual | GreaterThan | LessThanEqual)
        && *bound.version() == bound.version().only_release()
        && parts < version.release().len();
    match is_series {
        true => {
            bound.contains(&Version::new(&version.release()[..parts]).with_epoch(version.epoch()))
        }
        false => bound.contains(version),
    }
}

impl Subject {
    fn read(written: &str) -> Result<Subject, String> {
        let is_name = |name: &str, signs: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || signs.contains(c))
        };
        match written.split_once(':') {
            Some(("tool", name)) if is_name(name, "_-.+") => Ok(Subject::Tool(name.into())),
            Some(("npm", name)) if is_name(name, "_-.@/") => Ok(Subject::NpmPackage(name.into())),
            Some(("pypi", name)) if is_name(name, "_-.") => Ok(Subject::PythonPackage(name.into())),
            None if is_name(written, "_-.") => Subject::read_unprefixed(written),
            _ => Err("expected a platform, or a name and versions as in \"python>=3.11\", \
                      \"tool:make\" or \"npm:jest>=29\""
                .to_owned()),
        }
    }

    fn read_unprefixed(written: &str) -> Result<Subject, String> {
        let name = written.to_lowercase();
        if let Some((_, platform)) = PLATFORMS.iter().find(|(known, _)| *known == name) {
            return Ok(Subject::Platform(platform));
        }
        let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        // Read as a package, a typo would skip the test for ever. Real packages differ from these
        // words in their first letter, as `ipython` and `cython` do.
        let is_typo_for = |word: &&str| {
            name.get(..1) == word.get(..1) && strsim::osa_distance(unversioned, word) <= 1
        };
        match name.as_str() {
            "python" | "python3" => Ok(Subject::Python),
            "nodejs" | "node.js" => Ok(Subject::Tool("node".into())),
            "rust" => Ok(Subject::Tool("rustc".into())),
            "golang" => Ok(Subject::Tool("go".into())),
            tool if TOOLS.contains(&tool) => Ok(Subject::Tool(name)),
            _ => {
                match ["linux", "macos", "windows", "unix", "python"].into_iter().find(is_typo_for)
                {
                    Some(meant) => Err(format!(
                        "unknown requirement `{written}`: did you mean `{meant}`? For a package, write `pypi:{written}`"
                    )),
                    None => Ok(Subject::Unprefixed(written.to_owned())),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Requirement, Problem> {
        Requirement::read(&Node::parse("case".into(), &format!("'{text}'")).unwrap())
    }

    #[test]
    fn versions_compare_as_pep_440_says_and_a_short_bound_is_a_series() {
        for (requirement, within, outside) in [
            ("fw>=2.0.0", "2.0.0.post1", "2.0.0rc1"),
            ("fw>=2.0.0rc1", "2.0.0rc2", "2.0.0.dev5"),
            ("fw>=2", "1!0.5", "1.9"),
            ("fw~=1.4.2", "1.4.9", "1.5.0"),
            ("fw==1.4.*", "1.4.0rc1", "1.40"),
            ("fw==2.1.0", "2.1.0+cpu", "2.1.0rc1"),
            ("fw >= 1, != 1.5", "1.6.0", "1.5.3"),
            ("python==3.11", "3.11.7", "3.12.0"),
            ("python>3.11", "3.12.0", "3.11.7"),
            ("python>=3.14", "3.14.0rc1", "3.13.9"),
            ("rust>=1.96", "1.96.0-nightly", "1.95.0"),
            ("ruby<=3.1", "3.1.2p20", "3.2.0"),
            ("java>=17", "21", "1.8.0_292"),
        ] {
            let read = read(requirement).unwrap();
            let verdicts = [within, outside, "unknown"].map(|version| read.accepts(version));
            assert_eq!(verdicts, [Some(true), Some(false), None], "{requirement}");
        }
    }

    #[test]
    fn what_cannot_be_understood_is_refused() {
        let unclear = ["linux>=5", "python3.11", "pyhton", "gem:rspec", "jax[cpu]", "fw=1", ">=1"];
        for requirement in unclear {
            assert!(read(requirement).is_err(), "{requirement}");
        }
    }
}
