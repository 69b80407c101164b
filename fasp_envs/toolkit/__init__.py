"""All that `fasp_agents` may use of this package beyond its public names. It is no promise to anyone else.

The modules are apart only so that each loads no more than it must: `basics` loads nothing heavy.
"""
