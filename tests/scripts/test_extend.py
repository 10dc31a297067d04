from sisyphus_agents.protocol import events as ev
from sisyphus_agents.protocol.commands import Answer, Prompt
from support.harness import intent
from support.model import Cut, call

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}


def extend(action, name="", **more):
    return call("extend", action=action, name=name, **more)


SHOUT = extend("define", "shout", description="Shouts.", code="(await read(path=args['path'])).upper()", args=PATH)
RUN_SHOUT = extend("run", "shout", args={"path": "README.md"})
CRITIC = extend("define", "critic", description="Judges.", prompt="BE-HARSH", args={"tools": ["read", "terminal"]})
RUN_CRITIC = extend("run", "critic", prompt="Judge it.")


async def answering(harness, choice, *calls):
    harness.script("main", *calls)
    driver = await harness.open(preset="creator", permissions="full")
    driver.submit(Prompt("Go."))
    for number in (1, 2):
        driver.submit(Answer((await driver.next(ev.Asked, number)).id, choice))
    await driver.rest()
    await driver.close()
    return driver.all(ev.Asked)


async def test_a_tools_life(harness, results):
    stop, revive, remove = extend("stop", "shout"), extend("define", "shout"), extend("remove", "shout")
    calls = SHOUT, extend("inspect"), RUN_SHOUT, extend("run", "shout"), stop, RUN_SHOUT, revive, RUN_SHOUT, remove
    _, listed, ran, misfit, _, stopped, _, again, _, gone = await results(*calls, RUN_SHOUT)
    assert "shout: tool. Shouts." in listed.text and "Preset creator" in listed.text
    assert ran.text == again.text == "1\tA SMALL PROJECT."
    assert "'path' is a required" in misfit.text and "is stopped" in stopped.text and "nothing called" in gone.text
    first, last = harness.asked()[0].body, harness.asked()[-1].body
    assert (first["tools"], first["messages"][0]) == (last["tools"], last["messages"][0])


async def test_definitions_survive_a_resume_but_no_more(harness, results):
    await results(SHOUT, CRITIC)
    harness.script("critic", "Poor.")
    ran, _ = await results(RUN_SHOUT, RUN_CRITIC, latest=True)
    assert "A SMALL" in ran.text and harness.last.lane("critic-1").report == "Poor."
    (asked,) = harness.asked("critic")
    assert "BE-HARSH" in asked.text and asked.tools == {"read"}  # its maker has no terminal
    assert [result.ok for result in await results(RUN_SHOUT, RUN_CRITIC)] == [False, False]


async def test_they_have_the_callers_rights(harness, results):
    writer = extend("define", "mark", description="Marks.", code="await write(path='marker', content='x')")
    scribe = extend("define", "scribe", description="Writes.", prompt="Write.", args={"access": "write"})
    attempts = extend("run", "mark"), extend("run", "scribe", prompt="Write."), extend("save", "mark")
    *_, tool, agent, save = await results(intent("explain"), writer, scribe, *attempts, preset="sisyphus")
    assert all("intent is `explain`" in result.text for result in (tool, agent, save))
    assert not (harness.repo.path / "marker").exists() and not harness.last.all(ev.LaneStarted)


async def test_bad_definitions_are_refused(harness, results):
    def agent(name="mine", **settings):
        return extend("define", name, description="Mine.", prompt="Work.", args=settings)

    cases = {
        "not one of your own": agent("oracle"),
        "Give a `name`": agent("../up"),
        "only the user sets": agent(permissions="full"),
        "not offered": agent(model="local/dear"),
        "no tool is called": agent(tools=["raed"]),
        "no passage is called": agent(include=["nothing"]),
        "either `code` or `prompt`": extend("define", "mine", description="Mine."),
        "must be a schema": extend("define", "mine", description="Mine.", code="1", args={"path": "string"}),
        "Choose another name": extend("remove", "explore"),
    }
    answers = await results(*cases.values())
    assert [words for words, answer in zip(cases, answers, strict=True) if words not in answer.text] == []
    assert [one.key for one in harness.last.all(ev.Remembered)] == ["prefix"]


async def test_a_tool_cannot_call_itself_for_ever(results):
    loop = extend("define", "loop", description="Loops.", code="await extend(action='run', name='loop')")
    _, result = await results(loop, extend("run", "loop"))
    assert not result.ok and "nest at most" in result.text


async def test_stopping_an_agent_ends_its_lanes(harness, results):
    harness.script("critic", Cut("Hm", silent=True))
    *_, stopped, again = await results(CRITIC, RUN_CRITIC, extend("stop", "critic"), RUN_CRITIC)
    assert "critic-1 cancelled" in stopped.text and "is stopped" in again.text


async def test_saving_and_deleting_always_ask(harness, results):
    saving = SHOUT, CRITIC, extend("save", "shout"), extend("save", "critic")
    await answering(harness, "deny", *saving)
    assert not (harness.home / "tools").exists() and not (harness.home / "agents").exists()

    tool, agent = await answering(harness, "once", *saving)
    assert ".upper()" in tool.detail and "BE-HARSH" in agent.detail
    harness.script("critic", "Poor.")
    ran, _ = await results(RUN_SHOUT, RUN_CRITIC)
    assert "A SMALL" in ran.text and "BE-HARSH" in harness.asked("critic")[0].text

    await answering(harness, "once", extend("remove", "shout"), extend("remove", "critic"))
    assert [*(harness.home / "tools").iterdir(), *(harness.home / "agents").iterdir()] == []


async def test_a_damaged_file_costs_only_itself(harness, results):
    (harness.home / "tools").mkdir()
    (harness.home / "tools/bad.toml").write_text("code = ")
    (harness.home / "tools/good.toml").write_bytes(b'\xef\xbb\xbfdescription = "Adds."\r\ncode = "1 + 1"\r\n')
    listed, ran = await results(extend("inspect"), extend("run", "good"))
    assert "bad.toml is not valid TOML" in listed.text and "good: tool. Adds." in listed.text and ran.text == "2"
