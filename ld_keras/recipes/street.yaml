model: pi
input_size: [128, 416]
max_depth_m: 80
steps: 1500
