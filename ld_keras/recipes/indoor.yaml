model: pi
input_size: [192, 256]
max_depth_m: 10
steps: 1600
colour: 0.2
