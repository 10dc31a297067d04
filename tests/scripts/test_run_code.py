import threading

from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Interrupt, Prompt
from support.harness import PATIENCE, delegate, eventually, intent, write
from support.model import call

WRITE = "await write(path='marker', content='x')"


def code(text):
    return call("run_code", code=text)


async def test_changes_run_in_order_under_gather(harness, results):
    script = """
await asyncio.gather(
    write(path='a', content='0\\n'),
    *[edit(path='a', old=str(n), new=str(n + 1)) for n in range(5)],
    read(path='a'),
    read(path='README.md'),
)"""
    (result,) = await results(code(script), preset="code")
    assert result.ok and '"1\\t5", "1\\tA small project."' in result.text
    inner = harness.last.all(ev.ToolFinished, within=result.call_id)
    assert len({one.call_id for one in inner}) == 8
    assert [message["role"] for message in harness.asked()[1].body["messages"]].count("tool") == 1


async def test_a_failed_call_can_be_caught(results):
    script = "try:\n    await read(path='nowhere')\nexcept RuntimeError as error:\n    print('caught', error)"
    caught, positional = await results(code(script), code("await read('README.md')"), preset="code")
    assert caught.ok and caught.text.startswith("caught") and "nowhere" in caught.text
    assert not positional.ok and "keyword arguments: path" in positional.text


async def test_a_call_that_is_not_awaited_does_not_run(harness, results):
    (result,) = await results(code("write(path='marker', content='x')\nawait read(path='.')"), preset="code")
    assert "`write` was never awaited" in result.text and not (harness.repo.path / "marker").exists()


async def test_the_intent_gate_holds(harness, results):
    early, _, late = await results(code(WRITE), intent("explain"), code(WRITE), preset="sisyphus")
    assert "declare_intent" in early.text and "intent is `explain`" in late.text
    assert not (harness.repo.path / "marker").exists()


async def test_read_only_permissions_hold(harness, results):
    (result,) = await results(code(WRITE), preset="code", permissions="read-only")
    assert not result.ok and "read-only" in result.text and not (harness.repo.path / "marker").exists()


async def test_it_has_only_the_callers_tools(results):
    (result,) = await results(code("await extend(action='inspect')"), preset="code")
    assert "NameError" in result.text


async def test_a_lanes_claim_holds(harness):
    done = threading.Event()
    harness.script("general", write("marker", "lane\n"), lambda _: done.wait(PATIENCE) and "Done.")
    harness.script("main", delegate("general"), "Waiting.", code("await read(path='marker')\n" + WRITE))
    driver = await harness.open(preset="code")
    driver.submit(Prompt("Go."))
    await eventually(lambda: len(harness.asked("general")) == 2 and len(harness.asked()) == 2)
    driver.submit(Prompt("Now you."))
    refused = await driver.next(ev.ToolFinished, 2, agent="main", within="")
    done.set()
    await driver.rest()
    assert "claimed by general-1" in refused.text and (harness.repo.path / "marker").read_text() == "lane\n"


async def test_an_approval_is_asked_and_an_interrupt_withdraws_it(harness):
    harness.script("main", code(f"{WRITE}\nawait write(path='second', content='x')"))
    driver = await harness.open(preset="code", permissions="ask")
    driver.submit(Prompt("Go."))
    driver.submit(Answer((await driver.next(ev.Asked)).id, "once"))
    await driver.next(ev.Asked, 2)
    driver.submit(Interrupt())
    assert (await driver.rest()).status == "interrupted"
    assert len(driver.all(ev.Answered)) == 2
    assert len(driver.all(ev.ToolStarted)) == len(driver.all(ev.ToolFinished)) == 3
    assert (harness.repo.path / "marker").exists() and not (harness.repo.path / "second").exists()
