"""One loop for every agent, and the two navigators that choose its actions."""
