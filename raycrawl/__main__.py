from raycrawl.cli.main import main

main()
