//! One item of `requires`: a platform, or a tool or package with bounds on its version.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::problem::{Problem, nearest};
use crate::toml::Node;

const PLATFORMS: &[&str] = &["linux", "macos", "windows", "unix"];
/// Two-character operators come first, so that `>=` is not read as `>`.
const OPERATORS: &[(&str, &[Ordering])] = &[
    (">=", &[Greater, Equal]),
    ("<=", &[Less, Equal]),
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    (">", &[Greater]),
    ("<", &[Less]),
];

pub(crate) struct Requirement {
    pub(crate) written: String,
    pub(crate) subject: Subject,
    bounds: Vec<(&'static [Ordering], Vec<u64>)>,
}

/// Ordered by the cost of finding out, so that a cheap refusal spares an install.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Platform(String),
    Node,
    Rust,
    Python,
    Package(String),
}

impl Requirement {
    pub(super) fn read(node: &Node) -> Result<Requirement, Problem> {
        let written = node.string()?;
        let compact = written.replace(' ', "");
        let name_end = compact.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
        let (name, bounds) = compact.split_at(name_end.unwrap_or(compact.len()));
        let bounds: Option<Vec<_>> = bounds.split_terminator(',').map(read_bound).collect();
        let Some(bounds) = bounds.filter(|_| !name.is_empty()) else {
            return Err(node
                .place
                .problem("expected a platform, or a name and versions as in \"python>=3.11\""));
        };
        let subject = match name {
            "python" => Subject::Python,
            "node" => Subject::Node,
            "rust" | "rustc" => Subject::Rust,
            _ if PLATFORMS.contains(&name) && bounds.is_empty() => {
                Subject::Platform(name.to_owned())
            }
            // Read as a package, a slip would skip the test for ever.
            _ if [PLATFORMS, &["python"]].concat().iter().any(|word| is_slip(name, word)) => {
                let known = [PLATFORMS, &["python"]].concat();
                let meant = nearest(name, &known).unwrap_or("linux");
                return Err(node
                    .place
                    .problem(format!("unknown requirement `{written}`: did you mean `{meant}`?")));
            }
            _ => Subject::Package(name.to_owned()),
        };
        Ok(Requirement { written, subject, bounds })
    }

    /// Compares as many parts as each bound gives: 3.11.7 is `==3.11`, and not `>3.11`.
    pub(crate) fn accepts(&self, version: &str) -> bool {
        let number = |part: &str| part.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let parts: Vec<u64> = version.split('.').map_while(number).collect();
        self.bounds.iter().all(|(orderings, bound)| {
            let padded = parts.iter().chain(std::iter::repeat(&0)).take(bound.len());
            orderings.contains(&padded.cmp(bound))
        })
    }
}

fn read_bound(bound: &str) -> Option<(&'static [Ordering], Vec<u64>)> {
    let mut operators = OPERATORS.iter();
    let (orderings, version) =
        operators.find_map(|(sign, orderings)| Some((*orderings, bound.strip_prefix(sign)?)))?;
    let parts = version.trim_end_matches(".*").split('.').map(|part| part.parse().ok());
    Some((orderings, parts.collect::<Option<_>>()?))
}

/// Real packages differ from these words in their first letter: `ipython`, `cython`.
fn is_slip(name: &str, word: &str) -> bool {
    let name = name.to_lowercase();
    name.get(..1) == word.get(..1) && strsim::osa_distance(&name, word) <= 1
}
