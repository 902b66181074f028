//! On random traces, each reference filter passes the audit, and a damaged copy does not.

use std::path::Path;

use fastrand::Rng;

use super::{Side, Uses, audit};
use crate::annotate::Run;
use crate::case::{Loader, Root};
use crate::check::filter;
use crate::trace::{Class, Frame, Trace};

/// Few distinct frames, so that stacks repeat themselves. Each starts with two of the user's.
fn random_trace(rng: &mut Rng, depth: u32) -> Trace {
    let mut frames = vec![Frame::new("main", "app.py", 9), Frame::new("task", "app.py", 5)];
    for index in 0..rng.usize(1..12) {
        let class = match index {
            0 => Class::Internal,
            _ => [Class::User, Class::Internal, Class::Runtime][rng.usize(..3)],
        };
        let frame = Frame::new(["f", "g"][rng.usize(..2)], format!("{class:?}.py"), rng.u32(1..3));
        frames.push(Frame { class, hidden: class == Class::Internal, ..frame });
    }
    let mut error = Trace::new("ValueError", format!("fault {}", rng.u8(..3)), frames);
    error.notes = vec!["in row 3".to_owned(); rng.usize(..2)];
    match rng.u32(..=depth * 2) {
        0 => {}
        1 | 4 => error.cause = Some(Box::new(random_trace(rng, depth - 1))),
        2 => error.context = Some(Box::new(random_trace(rng, depth - 1))),
        _ => error.members = vec![random_trace(rng, depth - 1), random_trace(rng, depth - 1)],
    }
    error
}

/// Checks that `damage`, given the places of the user's frames, breaks exactly `expected`.
fn check(expected: &[&str], damage: fn(&mut Vec<Frame>, &[usize], &mut Rng)) {
    let (root, folder) = Root::enclosing(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
    let file = root.case_file(folder.join("case.toml"));
    let case =
        Loader::default().load_text(&root, file, "preset = 'python'\nsource = 'pass'").unwrap();
    for mode in ["tracebackhide", "remove_frames", "quiet_remove_frames"] {
        let settings = case.settings(Some(mode)).unwrap();
        for seed in 0..300 {
            let mut rng = Rng::with_seed(seed);
            let base = random_trace(&mut rng, 3);
            let mut seen = filter::of_mode(&base, &settings).into_owned();
            let users: Vec<usize> =
                (0..seen.frames.len()).filter(|at| seen.frames[*at].class == Class::User).collect();
            damage(&mut seen.frames, &users, &mut rng);
            let run = &Run { traces: vec![base.clone()], ..Run::default() };
            let side = |trace| Side { mode, traces: std::slice::from_ref(trace), run };
            let findings =
                audit(&side(&seen), Some(&side(&base)), &settings, &mut Uses::new(&[], mode));
            let rules: Vec<_> = findings.iter().map(|finding| finding.rule.name()).collect();
            assert_eq!(rules, expected, "{mode}, seed {seed}: {findings:#?}");
        }
    }
}

#[test]
fn each_reference_filter_passes() {
    check(&[], |_, _, _| {});
}

#[test]
fn a_dropped_frame_is_lost() {
    check(&["lost-frame"], |frames, users, rng| drop(frames.remove(*rng.choice(users).unwrap())));
}

#[test]
fn a_doubled_frame_is_extra() {
    check(&["extra-frame"], |frames, users, rng| {
        let at = *rng.choice(users).unwrap();
        frames.insert(at, frames[at].clone());
    });
}

#[test]
fn swapped_frames_are_out_of_order() {
    check(&["extra-frame"], |frames, users, rng| frames.swap(0, *rng.choice(&users[1..]).unwrap()));
}
