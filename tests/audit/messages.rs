//! Messages and notes, judged as they are printed and with the stacks in them.

use crate::table::{Table, quiet};

#[test]
fn a_message_that_only_resembles_a_stack_is_compared_whole() {
    let mut table = Table::new();
    for (name, text) in [
        ("diagnostic", r#"cannot load\nerror: "old.yaml": no such file"#),
        ("location", r#"see loc("old.yaml":3:4)"#),
        ("place", r"/code/old.py:3:4 (load)"),
    ] {
        let code = "error.args = (str(error).replace('old', 'new'),)";
        table.add(name, &quiet(code, "", &format!("tiny.run(outer, '{text}')")), "identity");
    }
    table.check();
}

#[test]
fn a_stack_in_a_message_or_a_note_is_audited() {
    let python = r#"'  File "%s", line %d, in %s\n' % (file, line, name)"#;
    let mut table = Table::new();
    for (kind, heading, frame) in [
        ("traceback", "Traceback (most recent call last):", python),
        ("dynamo", "from user code:", python),
        ("jax-places", "It was made at:", r"'%s:%d:4 (%s)\n' % (file, line, name)"),
    ] {
        for (place, quote) in
            [("message", "error.args = (text,)"), ("note", "error.add_note(text)")]
        {
            for (name, kept, rules) in [
                ("filtered", "[whole[0], whole[2]]", ""),
                ("leaky", "whole", "leak"),
                ("lossy", "whole[:1]", "lost-frame"),
                ("reversed", "[whole[2], whole[0]]", "extra-frame"),
            ] {
                // The framework quotes a stack in either mode, before it filters the traceback.
                let framework = format!(
                    "pass
def quoting(task):
    try:
        task()
    except Exception as error:
        main = sys.modules['__main__'].__file__
        whole = [(main, 10, 'outer'), (__file__, 36, '_call'), (main, 4, 'leaf')]
        stack = whole if MODE == 'off' else {kept}
        text = f'{{error}}\\n{heading}\\n' + ''.join({frame} for file, line, name in stack)
        {quote}
        raise"
                );
                let case = quiet(
                    "QUOTING",
                    &format!("stacks = ['{kind}']"),
                    "tiny.run(tiny.quoting, outer)",
                );
                let name = format!("{kind}/{place}/{name}");
                table.add(&name, &case.replace("QUOTING", &framework), rules);
            }
        }
    }
    table.check();
}

#[test]
fn a_wrapped_message_has_to_stay_readable() {
    let wrap = "rewrites = [{ wrap = '(?s)in task:\\s+(?<message>.*)\\s+done' }]";
    let mut table = Table::new();
    for (name, kind, around, rules) in [
        ("lines", "ValueError", "%s", ""),
        ("flattened", "KeyError", "%s", "identity"),
        ("bold", "ValueError", r"\x1b[1m%s\x1b[0m", ""),
        ("bold for ever", "ValueError", r"\x1b[1m%s", "identity"),
        ("reset, then red", "ValueError", r"\x1b[0m%s\x1b[31m", "identity"),
    ] {
        let code = format!(r"error.args = ('in task:\n{around}\ndone' % error.args[0],)");
        table.add(
            name,
            &quiet(&code, wrap, &format!("ValueError = {kind}\ntiny.run(outer)")),
            rules,
        );
    }
    table.check();
}

#[test]
fn a_wrapping_has_to_blame_the_method_that_failed() {
    let wrap = r"rewrites = [{ wrap = 'in (?<class>\w+)\.(?<function>\w+): (?<message>.*)' }]";
    let program = "class Gate:
    def call(self): outer()
class Block:
    def call(self): tiny.run(Gate().call)
tiny.run(Block().call)";
    let mut table = Table::new();
    for (blamed, rules) in [
        ("Gate.call", ""),
        ("Block.call", "identity"),
        ("Gate.build", "identity"),
        ("Dense.call", "identity"),
    ] {
        let code = format!("error.args = (f'in {blamed}: {{error}}',)");
        table.add(&blamed.replace('.', " "), &quiet(&code, wrap, program), rules);
    }
    table.check();
}
