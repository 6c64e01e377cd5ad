name: firstspike
display_name: firstspike
categories: [Segmentation, Measurement]
contributions:
  commands:
    - id: firstspike.widget
      title: Segment and count
      python_name: firstspike.napari.widget:Widget
  widgets:
    - command: firstspike.widget
      display_name: Segment and count
