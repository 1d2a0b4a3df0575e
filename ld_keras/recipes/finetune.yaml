# Adapt a trained model to your own camera, mount and scenes. It keeps the model's input size, horizon and range unless you set them.
#   make train FROM=street DATA=my-recordings
# About 2 minutes on two cores for `pi`. It prints the held-out score before and after.
steps: 400
learning_rate: 2.0e-4
pitch_deg: 4
fixed_norm_share: 1
validate_every: 200
