"""Traversal inside other tools: LangChain, langgraph, MCP, and users' own tests."""
