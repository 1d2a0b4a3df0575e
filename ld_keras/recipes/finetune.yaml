# Adapt a trained model to your own camera, mount and scenes. It keeps the model's sizes, horizon and range.
#   make train FROM=indoor DATA=my-recordings
# About 3 minutes on two cores. It prints the held-out score before and after.
steps: 400
learning_rate: 2.0e-4
pitch_deg: 4
fixed_norm_share: 1  # The statistics of one place's frames would take the scale out of the features.
validate_every: 200
