from fundusgap.cli import main

main()
