from firstspike.cli import main

main()
