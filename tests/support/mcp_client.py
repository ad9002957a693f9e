"""The MCP SDK's own client, over stdio."""

import asyncio
import os

from mcp import Client, StdioServerParameters


def talk(folder, command, conversation):
    program, *words = map(str, command)

    async def run():
        server = StdioServerParameters(command=program, args=words, cwd=folder, env=dict(os.environ))
        async with Client(server) as client:

            async def call(tool, **values):
                result = await client.call_tool(tool, values)
                return "error: " * result.is_error + result.content[0].text

            await conversation(client, call)

    asyncio.run(run())
