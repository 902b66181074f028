//! `pytest --trytrace-inject`.

use super::*;

const INJECT: &str = "--trytrace=jobs.toml --trytrace-inject --trytrace-json=out.json";

const PASSING: &str = r#"
import functools

def work():
    return 1

@pytest.fixture
def fresh(tmp_path):
    assert not list(tmp_path.iterdir())
    (tmp_path / "used").touch()
    return []

@pytest.mark.parametrize("number", [1, 2])
def test_run(fresh, number):
    fresh.append(number)
    assert fresh == [number] and jobs.run(work) == 1

@jobs.decorator
def test_forgetful():
    jobs.forgetful(work)

def test_lenient():
    assert jobs.lenient(work) == 1

@functools.cache
def once():
    return jobs.leaky(lambda: 1)

def test_once():
    once()

class TestUnit(unittest.TestCase):
    def setUp(self):
        jobs.state.is_on = False

    def test_subtest(self):
        with self.subTest("first"):
            jobs.leaky(work)

    def test_block(self):
        def inner():
            return 1
        with self.assertRaises(ValueError):
            jobs.run(inner)
            fail()

@pytest.mark.xfail
def test_failing():
    jobs.leaky(fail)
"#;

#[test]
fn each_route_fails_once_and_each_entry_in_every_way() {
    let project = suite(PASSING);
    let ran = pytest(&project, &format!("{INJECT} --pdb -x --junitxml=junit.xml"));
    ran.exits(1).says("7 passed, 1 xfailed").says("on 6 routes").does_not_say("(Pdb)");
    assert!(!project.read("junit.xml").contains("<failure"));
    let mut found = verdicts(&project);
    // Python 3.9 and 3.10 have no groups.
    found.retain(|verdict| !verdict.contains("ExceptionGroup"));
    let expected = [
        "test_block run inner ValueError passed",
        "test_block skipped",
        "test_forgetful forgetful work KeyError passed",
        "test_forgetful forgetful work OSError identity",
        "test_forgetful forgetful work TwoArgumentError passed",
        "test_forgetful forgetful work ValueError passed",
        "test_lenient lenient work ValueError skipped",
        "test_once leaky <lambda> ValueError skipped",
        "test_run[1] run work KeyError passed",
        "test_run[1] run work OSError passed",
        "test_run[1] run work TwoArgumentError passed",
        "test_run[1] run work ValueError passed",
        "test_subtest leaky work KeyError leak",
        "test_subtest leaky work OSError leak",
        "test_subtest leaky work TwoArgumentError leak",
        "test_subtest leaky work ValueError leak",
    ];
    assert_eq!(found, expected);

    let totals =
        |ran: &Ran| ran.stdout.lines().find(|it| it.starts_with("audited")).map(String::from);
    assert_eq!(totals(pytest(&project, &format!("{INJECT} -n2")).exits(1)), totals(&ran));
}

#[test]
fn a_framework_that_waits_for_a_failed_callback_is_reported() {
    let project = suite("def test_waiting():\n    jobs.waiting(lambda: 1)");
    project.write("jobs.toml", format!("timeout = '300ms'{PRESET}"));
    pytest(&project, INJECT).exits(1).says("1 passed").says("error[timeout]");
}
