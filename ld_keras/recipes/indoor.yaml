# `pi` on NYU-like data.
#   make train RECIPE=indoor DATA=folder
# About 8 minutes on two cores. From 700 NYU frames, expect AbsRel near 0.18 on other scenes.
model: pi
max_depth_m: 10
steps: 1600
colour: 0.2
