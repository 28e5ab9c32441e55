"""One interface over OpenAI, Anthropic and the simulator, with routing and prices."""
