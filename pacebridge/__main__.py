from pacebridge.cli.main import main

raise SystemExit(main())
