"""Lists, reads and ends background jobs."""

from collections.abc import Sequence

from pydantic import Field

from sisyphus_agents.protocol.errors import Refusal
from sisyphus_agents.protocol.text import headline
from sisyphus_agents.tools.base import Arguments, CallContext, Result, Tool
from sisyphus_agents.tools.bash import denial, joined
from sisyphus_agents.tools.effects import Effect
from sisyphus_agents.workspace.processes.process import within
from sisyphus_agents.workspace.shell import Job

_LISTED = 100


class JobArguments(Arguments):
    id: str


class OutputArguments(JobArguments):
    wait: float = Field(default=0, ge=0, description="Seconds to wait for its end")


class JobList(Tool[Arguments]):
    name = "job_list"
    description = "List background jobs."
    arguments = Arguments
    parallel = harmless = True

    def effects(self, args: Arguments, call: CallContext) -> Sequence[Effect]:
        return []

    async def run(self, args: Arguments, call: CallContext) -> Result:
        jobs = sorted(call.workspace.shell.jobs(), key=lambda job: job.state == "running")[-_LISTED:]
        lines = [f"{_status(job)}, started by {job.owner}: {headline(job.command)}" for job in jobs]
        return Result("\n".join(lines) or "There are no jobs.")


class JobOutput(Tool[OutputArguments]):
    name = "job_output"
    description = "Read a job's new output."
    arguments = OutputArguments
    parallel = harmless = True

    def effects(self, args: OutputArguments, call: CallContext) -> Sequence[Effect]:
        return []

    async def run(self, args: OutputArguments, call: CallContext) -> Result:
        job = _find(args.id, call)
        if job.owner != call.agent:  # a look from another agent takes neither output nor notice from the owner
            await within(args.wait, job.process.exited)
            return Result(joined(await _learnt(job.output.peek(10_000), job, call), f"[{_status(job)}]"))
        job.readers += 1
        try:
            ended = await within(args.wait, job.process.exited)
        finally:
            job.readers -= 1
        job.told = ended
        text = await _learnt(job.output.take()[0], job, call)
        failed = ended and not job.process.killed and job.process.exit_code != 0
        notes = [f"[{_status(job)}]"]
        if failed and await call.workspace.shell.denied(job.command, text, job.confinement, job.policy):
            notes.append(denial(job.confinement))
        return Result(joined(text or "[No new output]", *notes), ok=not failed)


class JobKill(Tool[JobArguments]):
    name = "job_kill"
    description = "End a job and all it started."
    arguments = JobArguments

    def effects(self, args: JobArguments, call: CallContext) -> Sequence[Effect]:
        return []

    async def run(self, args: JobArguments, call: CallContext) -> Result:
        job = _find(args.id, call)
        running = job.state == "running"
        await job.process.kill()
        if running and job.owner != call.agent:
            call.workspace.shell.on_job_end(job.owner, f"{job.id} ({headline(job.command)}) was ended by {call.agent}.")
        return Result(joined(await _learnt(job.output.peek(2_000), job, call), f"[{_status(job)}]"))


async def _learnt(output: str, job: Job, call: CallContext) -> str:
    await call.workspace.shell.learn_output(job.command, output)
    return output


def _find(name: str, call: CallContext) -> Job:
    for job in call.workspace.shell.jobs():
        if job.id in (name, f"job-{name}"):
            return job
    raise Refusal(f"There is no job {headline(name)!r}; jobs do not survive a restart. job_list shows those there are.")


def _status(job: Job) -> str:
    return f"{job.id} {job.state} after {job.process.seconds:.0f} s"
