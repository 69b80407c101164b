from fasp_agents.cli import main

main()
