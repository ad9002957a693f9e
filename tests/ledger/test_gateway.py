import asyncio
import threading

import pytest

from orbit.core.errors import Declined, Unavailable
from orbit.core.events import Spent
from orbit.core.masking import MASK
from orbit.core.records import Usage, total
from orbit.models.ledger import gateway as gateway_module
from orbit.models.ledger import records
from tests.support.asking import request
from tests.support.server import Fail, Raw, Say, ScriptedServer, in_turn
from tests.support.wire import delta


def test_each_call_is_booked_as_it_happens(desk):
    details = {
        "prompt_tokens_details": {"cached_tokens": 600},
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    desk.cloud.answer = lambda _: Say(
        "a hint", usage={"prompt_tokens": 1000, "completion_tokens": 50, **details}
    )
    gateway = desk.open({"price": {"input": 1, "cached": 0.5, "output": 10}})
    desk.ask("local")
    desk.ask()
    local, paid = records.entries(desk.db, desk.run)
    assert [local, paid] == gateway.entries == [it.entry for it in desk.events if isinstance(it, Spent)]
    assert (local.role, local.cost_usd) == ("local", 0)
    assert (paid.task, paid.level, paid.role, paid.model) == ("a.py", "L1.7", "advisor", "scripted")
    assert paid.usage == Usage(1, 1000, 50, cached_tokens=600, reasoning_tokens=20)
    assert paid.cost_usd == pytest.approx((400 + 300 + 500) / 1e6)
    desk.open()
    desk.ask("local")
    assert (len(records.entries(desk.db, desk.run)), len(records.entries(desk.db))) == (1, 3)


def test_the_providers_figure_beats_the_price_which_beats_the_list(desk):
    def cost(user, usage=(), **advisor):
        counts = {"prompt_tokens": 1000, "completion_tokens": 100, **dict(usage)}
        desk.cloud.answer = lambda _: Say("a hint", usage=counts)
        gateway = desk.open({"provider": "zai", "model": "glm-5.2", **advisor})
        desk.ask(user=user)
        return gateway.entries[0].cost_usd

    assert cost("one", {"cost": 0.0123}) == 0.0123
    assert cost("two") == pytest.approx(0.002)
    assert cost("three", price=None) == pytest.approx(0.0014 + 0.00044, rel=0.5)
    assert cost("four", price=None, model="homemade") is None
    assert cost("five", {"cost": 0}, price=None, model="homemade") == 0


def test_a_model_without_a_price_is_usable_and_still_capped(desk):
    desk.cloud.answer = lambda _: Say("a hint", usage=(50, 200))
    gateway = desk.open({"price": None}, budget={"max_cost_usd": 0.09})
    desk.ask(user="one")
    desk.ask(user="two")
    assert total(gateway.entries).cost_usd is None
    [warning] = desk.events.notices
    assert "[models.advisor]" in warning
    with pytest.raises(Declined, match="zeros if it is free"):
        desk.ask(user="three")
    desk.open({"price": {"input": 0, "output": 0}}, budget={"max_cost_usd": 0})
    assert desk.ask(user="three").text == "a hint"


def test_what_leaves_is_masked_shown_and_bought_once(desk, monkeypatch):
    monkeypatch.setenv("ADVISOR_LOGIN", "plainlookingvalue")
    question = 'password = "swordfish" fails with plainlookingvalue'
    desk.cloud.answer = lambda _: "try plainlookingvalue"
    desk.open({"api_key_env": "ADVISOR_LOGIN"})
    first = desk.ask(user=question, prefill="def")
    [seen], [shown] = desk.cloud.requests, desk.sent
    assert seen.prompt.endswith(f'password = "{MASK}" fails with {MASK}')
    assert seen.headers["Authorization"] == "Bearer plainlookingvalue"
    assert all(turn["content"] in shown.detail for turn in seen.body["messages"])
    assert desk.cloud.url.removeprefix("http://") in shown.text
    assert "plainlookingvalue" not in shown.detail + str(list(desk.db["paid"].rows))

    desk.cloud.others.clear()
    gateway = desk.open({"api_key_env": "ADVISOR_LOGIN"}, budget={"max_cost_usd": 0})
    again = desk.ask(user=question)
    assert (again.text, again.usage) == (first.text, Usage())
    assert (len(desk.cloud.requests), desk.cloud.others, desk.sent, gateway.entries) == (1, [], [], [])


def test_two_tasks_with_one_question_pay_once(desk):
    gateway = desk.open(jobs=2)

    async def both():
        return await asyncio.gather(*(gateway.complete(request(task=it), "advisor") for it in "ab"))

    assert [reply.text for reply in asyncio.run(both())] == ["a hint"] * 2
    assert len(desk.cloud.requests) == 1


def test_nothing_reaches_the_cloud_unless_it_is_asked_and_allowed(desk):
    gateway = desk.open()
    desk.ask("local")
    assert (gateway.lacks("advisor"), gateway.lacks("search")) == ("", "")
    with pytest.raises(Declined, match="no summarizer is configured"):
        desk.ask("summarizer")
    gateway = desk.open(budget={"cloud": False})
    for call in (desk.ask, desk.search, lambda: asyncio.run(gateway.model("advisor"))):
        with pytest.raises(Declined, match="turned off"):
            call()
    assert desk.cloud.requests + desk.cloud.others + desk.cloud.searches == []
    assert not gateway.cap_reached


@pytest.mark.parametrize(
    ("failure", "tries", "advice"),
    [
        (Fail(503), 3, "Try again later"),
        (Fail(429, headers={"Retry-After": "120"}), 1, "2 minutes: try again after"),
        (Fail(429, headers={"Retry-After": "10800"}), 1, "3 hours: try again after"),
        (Fail(402), 1, "out of credit"),
        (Fail(401), 1, "api_key_env under [models.advisor]"),
        (Fail(404), 1, "model under [models.advisor]"),
    ],
)
def test_a_failing_cloud_is_declined_once_and_then_left_alone(desk, failure, tries, advice):
    desk.cloud.answer = lambda _: failure
    gateway = desk.open()
    for user in ("one", "two"):
        with pytest.raises(Declined):
            desk.ask(user=user)
    [warning] = desk.events.notices
    assert advice in warning
    assert advice in gateway.lacks("advisor")
    assert (len(desk.cloud.requests), gateway.cap_reached, gateway.entries) == (tries, "", [])
    assert desk.ask("local").text == "local answer"


@pytest.mark.parametrize(("failure", "recovers"), [(Fail(503), True), (Fail(402), False)])
def test_only_an_outage_is_tried_again_after_a_rest(desk, monkeypatch, failure, recovers):
    monkeypatch.setattr(gateway_module, "REST_S", 0)
    desk.cloud.answer = lambda _: failure
    gateway = desk.open()
    with pytest.raises(Declined):
        desk.ask()
    assert (gateway.lacks("advisor") == "") is recovers


def test_a_missing_key_is_declined_before_anything_is_sent(desk):
    desk.open({"api_key_env": "NO_SUCH_VARIABLE"})
    with pytest.raises(Declined, match="NO_SUCH_VARIABLE, which is not set"):
        desk.ask()
    assert desk.cloud.requests + desk.cloud.others == []


def test_useless_and_broken_replies_are_paid_for_but_not_kept(desk):
    broken = Raw([delta(content="half a hint")], hang_up=True)
    desk.cloud.answer = in_turn("", broken)
    gateway = desk.open()
    for _ in range(2):
        with pytest.raises(Declined):
            desk.ask()
    assert [(it.usage.requests, it.usage.estimated) for it in gateway.entries] == [(1, False), (3, True)]
    assert all(entry.cost_usd > 0 for entry in gateway.entries)
    assert desk.db["paid"].count == 0


def test_a_call_that_is_cancelled_still_counts(desk):
    began, over = threading.Event(), threading.Event()
    desk.callback(over.set)
    desk.cloud.answer = lambda _: began.set() or (over.wait(30) and "too late")
    gateway = desk.open()

    async def cancel():
        call = asyncio.create_task(gateway.complete(request(), "advisor"))
        await asyncio.to_thread(began.wait, 30)
        call.cancel()

    asyncio.run(cancel())
    gateway.close()
    [entry] = records.entries(desk.db)
    assert entry.usage.estimated
    assert entry.cost_usd > 0


def test_the_reviewer_is_local_and_keeps_locals_key_from_another_server(desk, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", "local-secret")
    local = {"base_url": desk.local.url, "api_key_env": "LOCAL_KEY"}
    for reviewer in (None, {"model": "critic"}, {"base_url": desk.cloud.url}):
        gateway = desk.open(models={"local": local, "reviewer": reviewer}, budget={"cloud": False})
        desk.ask("reviewer")
        assert [(it.role, it.is_cloud, it.cost_usd) for it in gateway.entries] == [("reviewer", False, 0)]
    assert [seen.body["model"] for seen in desk.local.requests] == ["scripted", "critic"]
    assert "Authorization" in desk.local.requests[1].headers
    assert "Authorization" not in desk.cloud.requests[0].headers
    desk.cloud.answer = lambda _: Fail(401)
    with pytest.raises(Unavailable, match=r"\[models.reviewer\]"):
        desk.ask("reviewer")


@pytest.mark.parametrize("prefill", [True, False])
def test_prefill_can_be_turned_off(desk, prefill):
    server = desk.enter_context(ScriptedServer(lambda _: "pass", kind="llama"))
    gateway = desk.open(models={"local": {"base_url": server.url}}, executor={"prefill": prefill})
    assert asyncio.run(gateway.model()).can_prefill is prefill
    assert bool(desk.ask("local", prefill="def f(): ").prefill) is bool(server.requests[0].prefill) is prefill
