//! Panics, under each tool's hook.

use std::backtrace::Backtrace;
use std::panic::{catch_unwind, set_hook, take_hook};

use serde_json::json;

use crate::{LONG, SEVERAL_LINES, stack};

pub fn run(tool: &str, scenario: &str) {
    match tool {
        "std" => {}
        "hook" => set_hook(Box::new(|info| eprintln!("{info}\n{}", Backtrace::force_capture()))),
        "hook-crate" => {
            set_hook(Box::new(|info| eprintln!("{info}\n\n{:?}", backtrace::Backtrace::new())))
        }
        "color-eyre" => color_eyre::install().unwrap(),
        "color-backtrace" => color_backtrace::install(),
        "better-panic" => better_panic::install(),
        "better-panic-plain" => better_panic::Settings::new().install(),
        "better-panic-reversed" => {
            better_panic::Settings::auto().most_recent_first(false).install()
        }
        "better-panic-suffix" => better_panic::Settings::auto().lineno_suffix(true).install(),
        "miette" => miette::set_panic_hook(),
        _ => unimplemented!("{tool}"),
    }
    let print = take_hook();
    set_hook(Box::new(move |info| {
        let place = info.location().unwrap();
        let location = json!({"file": place.file(), "line": place.line()});
        let messages = [info.payload_as_str()];
        let mut stack = stack();
        // This hook calls the tool's from another line.
        stack.pop();
        println!("{}", json!({"messages": messages, "location": location, "stack": stack}));
        print(info);
    }));
    if scenario == "two" {
        catch_unwind(|| fail("plain")).unwrap_err();
    }
    fail(scenario);
}

fn fail(scenario: &str) {
    match scenario {
        "plain" => panic!("disk full"),
        "lines" => panic!("{SEVERAL_LINES}"),
        "long" => panic!("{LONG}"),
        "assertion" => assert_eq!(scenario.len(), 2, "wrong length"),
        _ => [1, 2].iter().for_each(|slot| [0_u8; 2].take(*slot)),
    }
}

trait Slots {
    fn take(&self, slot: usize);
}

impl Slots for [u8; 2] {
    #[track_caller]
    fn take(&self, slot: usize) {
        assert!(slot < self.len(), "no slot {slot}");
    }
}
