"""Shellsort: insertion sort over ever smaller gaps."""

GAPS = [512, 256, 128, 64, 32, 16, 8, 4, 2, 1]


def sort(items):
    for gap in GAPS:
        for start in range(gap, len(items)):
            item, slot = items[start], start
            while slot >= gap and item < items[slot - gap]:
                items[slot] = items[slot - gap]
                slot -= gap
            items[slot] = item
