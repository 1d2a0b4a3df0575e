from ld_keras.cli import main

main()
