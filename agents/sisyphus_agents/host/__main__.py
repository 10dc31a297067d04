"""The host's process. Its one argument is the descriptor of its first client's socket."""

import asyncio
import signal
import socket
import sys

from sisyphus_agents.config.garbage import pause_collection


async def main(descriptor: int) -> None:
    from sisyphus_agents.host.host import Host

    host, link = Host(embedded=False), socket.socket(fileno=descriptor)
    link.set_inheritable(False)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, host.close)
    running = asyncio.create_task(host.run(link))
    await host.closed.wait()
    await asyncio.wait([running], timeout=2)


if __name__ == "__main__":
    pause_collection()
    asyncio.run(main(int(sys.argv[1])))
