model: pi
input_size: [192, 256]
crop_size: [160, 224]
max_depth_m: 10
steps: 1800
