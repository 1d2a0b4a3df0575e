# The default: `pi` learns simulated streets from random weights, with no data and no download.
#   make train
# About 3.5 minutes on two cores. Expect AbsRel near 0.06 on unseen scenes.
data: simulator
pretrained: false
steps: 600
learning_rate: 4.0e-3
encoder_rate: 1.0
validate_every: 200
