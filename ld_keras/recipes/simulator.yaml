data: simulator
pretrained: false
steps: 600
learning_rate: 4.0e-3
encoder_rate: 1.0
validate_every: 200
