"""Labels as people save them: YOLO, Pascal VOC and COCO for images, and known positions for logs."""
