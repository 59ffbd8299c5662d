from patchpool.cli import main

main()
