"""Agents, teams, memory, guards and ready tools, built on `ctx` and the one run loop."""

from wfkit.agents._agent import Agent
from wfkit.agents._answer import Answer, Step
from wfkit.agents._audit import AuditTrail
from wfkit.agents._calculate import calculate
from wfkit.agents._documents import document_tools
from wfkit.agents._guards import blocked, matches
from wfkit.agents._http import http_tool
from wfkit.agents._mcp import McpServer
from wfkit.agents._memory import Memory
from wfkit.agents._moderation import moderate
from wfkit.agents._placeholders import Placeholders
from wfkit.agents._plan import Subtask
from wfkit.agents._sql import sql_tool
from wfkit.agents._team import Team, Teamwork
from wfkit.agents._web import web_search

__all__ = [
    "Agent",
    "Answer",
    "AuditTrail",
    "McpServer",
    "Memory",
    "Placeholders",
    "Step",
    "Subtask",
    "Team",
    "Teamwork",
    "blocked",
    "calculate",
    "document_tools",
    "http_tool",
    "matches",
    "moderate",
    "sql_tool",
    "web_search",
]
