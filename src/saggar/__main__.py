from saggar.cli.main import main

main()
