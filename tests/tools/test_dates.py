from datetime import date

import pytest


async def test_with_no_arguments_it_gives_today(toolbox):
    before = date.today()
    text = (await toolbox("date").call("date", raw="")).text
    assert text.startswith("Today is") and (str(before) in text or str(date.today()) in text)


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        ({"date": "2014-03-12", "until": None}, "2014-03-12 is a Wednesday."),
        ({"date": "2014-3-12T10:00:00Z"}, "2014-03-12 is a Wednesday."),
        ({"date": "2024-02-28", "add_days": "2"}, "2 days later is Friday, 2024-03-01."),
        (
            {"date": "2014-03-12", "until": "2024-03-12"},
            "3653 days after 2014-03-12 (10 years, 0 months and 0 days)",
        ),
        (
            {"date": "2023-03-01", "until": "2023-01-31"},
            "29 days before 2023-03-01 (0 years, 1 month and 1 day)",
        ),
    ],
)
async def test_weekdays_and_differences(toolbox, arguments, answer):
    result = await toolbox("date").call("date", **arguments)
    assert answer in result.text and not result.is_error


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"date": "12/03/2014"}, "YYYY-MM-DD"),
        ({"date": "2023-02-29"}, "There is no date"),
        ({"add_days": 10**30}, "outside the years"),
        ({"day": "2014-03-12"}, "date takes: date, add_days, until"),
    ],
)
async def test_a_doubtful_date_is_refused(toolbox, arguments, reason):
    result = await toolbox("date").call("date", **arguments)
    assert result.is_error and reason in result.text
