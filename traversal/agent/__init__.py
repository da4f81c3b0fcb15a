"""One loop for every agent, the engine that carries out its actions, and the navigators that choose them."""
