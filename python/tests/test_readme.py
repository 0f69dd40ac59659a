from readme import README, code_under, follow


def test_its_first_examples_run_as_written(service, tmp_path):
    printed = follow(service, tmp_path, code_under("Guard a function"), code_under("Wait for a person"))
    assert printed == ["Refunded 40", "Approve", "Refunded 500"]


def test_it_has_no_example_that_is_not_run():
    # The other two are run by the frameworks' tests.
    assert README.count("```python") == 4
