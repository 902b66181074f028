//! Forms of Node's errors and of test runners' reports that the corpus does not hold.

use trytrace::parse::find;

use crate::{functions, only, records};

#[test]
fn v8_frames_say_whether_they_were_awaited_or_constructed() {
    let text = "Error: x\n    at new Cart (a.js:1:1)\n    at f (a.js:2:1)\n    at async a.js:3:1\n";
    let marks: Vec<_> =
        only(text).frames.iter().map(|it| (it.is_async, it.is_constructor)).collect();
    assert_eq!(marks, [(true, false), (false, false), (false, true)]);
}

#[test]
fn an_assigned_cause_or_list_is_read_like_a_given_one() {
    let given = "Error: x\n    at a.js:1:1 {\n  [cause]: TypeError: y\n      at a.js:2:1,\n  \
                 [errors]: [\n    Error: z\n        at a.js:3:1\n  ]\n}\n";
    let assigned = only(&given.replace("[cause]", "cause").replace("[errors]", "errors"));
    assert!(assigned.cause.is_some() && assigned.members.len() == 1);
    assert_eq!(assigned, only(given));
}

#[test]
fn a_stack_that_a_v8_message_quotes_stays_in_it() {
    let main = "    at node:internal/main/run_main_module:28:49";
    let inner = format!("TypeError: inner\n    at job (a.js:1:1)\n{main}");
    for message in
        [format!("failed: {inner}"), format!("failed:\n{inner}"), format!("failed:\n{inner}\nend")]
    {
        for banner in ["", "a.js:2\nthrow e\n^\n\n"] {
            let trace = only(&format!("{banner}Error: {message}\n    at own (a.js:2:1)\n{main}\n"));
            assert_eq!((&trace.message, functions(&trace)), (&message, vec!["?", "own"]));
        }
    }
}

#[test]
fn nodes_frames_may_recur_under_a_message_that_names_an_error() {
    let load = "    at Module._load (node:internal/modules/cjs/loader:1091:12)\n";
    let text = format!("Error: failed: TypeError: x\n{load}    at f (a.js:1:1)\n{load}");
    assert_eq!(only(&text).frames.len(), 3);
}

#[test]
fn a_line_that_resembles_a_heading_hides_no_trace_under_it() {
    let python = "    Traceback (most recent call last):\n      File \"a.py\", line 2, in f\n    KeyError: 1\n";
    for heading in ["  ● shop.service\n\n", "Failure/Error: see below\n"] {
        assert_eq!(only(&format!("{heading}{python}")), only(python));
    }
}

#[test]
fn the_error_that_rspec_did_not_expect_is_a_context() {
    let trace = only(
        "  Failure/Error: f\n\n    expected TypeError, got #<KeyError: x> with backtrace:\n      \
         # ./a.rb:1:in 'f'\n      # ./a.rb:2:in 'g'\n  # ./a.rb:3:in 'h'\n",
    );
    assert_eq!(trace.message, "expected TypeError, got #<KeyError: x>");
    let context = trace.context.unwrap();
    assert_eq!((context.kind.as_deref(), &*context.message), (Some("KeyError"), "x"));
    assert_eq!(functions(&context), ["g", "f"]);
}

#[test]
fn pytests_listing_does_not_name_a_function_that_shares_its_line_with_a_lambda() {
    let text =
        ">   def f(): (lambda: 1 / 0)()\nE   ZeroDivisionError\n\na.py:1: ZeroDivisionError\n";
    assert_eq!(functions(&only(text)), ["?"]);
}

#[test]
fn a_goroutine_may_be_locked_to_its_thread() {
    let text = "goroutine 1 [running, locked to thread]:\nmain.f()\n\t/app/a.go:1 +0x1\n";
    assert_eq!(functions(&only(text)), ["main.f"]);
}

#[test]
fn only_failures_count_and_each_counts_once() {
    let jest = "FAIL ./a.test.js\n  ● adds\n\n    wrong\n\n      at f (a.js:1:1)\n\n";
    let console = "PASS ./b.test.js\n  ● Console\n\n    console.error\n      Error: logged\n          at g (b.js:1:1)\n\n";
    let rspec = "  1) Shop adds\n     Failure/Error: f\n       wrong\n     # ./a.rb:1:in 'f'\n\n";
    let pending = rspec.replace("adds\n", "waits\n     # later\n");
    let (thick, thin) = ("=".repeat(70), "-".repeat(70));
    let python =
        "Traceback (most recent call last):\n  File \"a.py\", line 2, in f\nKeyError: wrong\n";
    let ruby = "a.rb:1:in 'f': wrong (KeyError)\n\tfrom a.rb:2:in 'g'\n";
    for text in [
        format!("{console}{jest}Summary of all failing tests\n{jest}Test Suites: 1 failed\n"),
        format!("Pending:\n\n{pending}Failures:\n\n{rspec}"),
        format!("{thick}\nERROR: f\n{thin}\n{python}\nStdout:\n{python}\n{thin}\nRan 1 test\n"),
        format!("{python}\n{thin}\nRan 1 test in 0.009s\n"),
    ] {
        assert_eq!(only(&text).message, "wrong", "{text}");
    }
    assert!(find(&format!("{ruby}{ruby}")).iter().all(|found| found.trace.cause.is_none()));
}

#[test]
fn a_failure_is_read_without_the_report_around_it() {
    for (format, text) in [
        ("mocha", "  3) adds:\n     TypeError: a\nError: b\n      at f (a.js:1:1)\n"),
        (
            "vitest",
            "⎯⎯⎯⎯ Unhandled Rejection ⎯⎯⎯⎯⎯\nTypeError: a\nError: b\n ❯ f my app/a.js:1:1\n",
        ),
        (
            "rspec",
            "  2.1) Failure/Error: f\n\n       TypeError:\n         a\n         Error: b\n       # ./a.rb:1:in 'f'\n",
        ),
        (
            "minitest",
            "Error:\nT#test_f:\nTypeError: a\nError: b\n    a.rb:1:in 'f'\n\nbin/rails test a.rb:1\n",
        ),
    ] {
        let trace = only(text);
        assert_eq!(find(text)[0].format, format);
        assert_eq!((trace.kind.as_deref(), &*trace.message), (Some("TypeError"), "a\nError: b"));
        assert_eq!(functions(&trace), ["f"]);
    }
}

#[test]
fn text_that_only_resembles_a_report_gives_none() {
    for text in [
        "  ● nginx.service - A web server\n\n    Loaded: loaded\nDone\n",
        "✖ 3 problems (3 errors, 0 warnings)\n  Error: unused\n",
        " FAIL  lint\nError: unused\n",
        "not ok 1 - adds\n  ---\n  message: no\n  ...\n",
        "  2 failing\n\n  1) disks\n  2) fans\n",
        "Failure/Error: none\nFailure:\nthe disk\n",
        "a.rb:1:in 'f': warning: old\n",
    ] {
        assert_eq!(find(text), [], "{text}");
    }
}

#[test]
fn a_terminal_may_pad_every_line() {
    // Rich leaves a space at the end of a line that it wrapped, so there the padding means something.
    for record in records("runners").iter().filter(|record| record.format != "rich") {
        let padded = record.text.replace('\n', "   \n");
        assert_eq!(find(&padded), find(&record.text), "{}", record.id);
    }
}
