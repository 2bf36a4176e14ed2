name: sau-mil-net
display_name: SAU-Net
contributions:
  commands:
    - id: sau-mil-net.dock
      title: Count cells
      python_name: sau_net.viewer.dock:Dock
  widgets:
    - command: sau-mil-net.dock
      display_name: Count cells
