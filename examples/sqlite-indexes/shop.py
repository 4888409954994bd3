"""A shop's database at $SHOP_DB: its workload as the judge, and the world's hooks."""

import hashlib
import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

DATABASE = Path(os.environ["SHOP_DB"])
ORDERS = [(n, n * 7 % 400, n * 13 % 90, n % 365, n * 31 % 500, f"n{n}") for n in range(5000)]
QUERIES = {
    "customer = 7": lambda order: order[1] == 7,
    "product = 3 AND day < 100": lambda order: order[2] == 3 and order[3] < 100,
    "day = 200": lambda order: order[3] == 200,
}


def connect():
    is_new = not DATABASE.exists()
    database = sqlite3.connect(DATABASE)
    if is_new:
        with database:
            database.execute("CREATE TABLE orders (id, customer, product, day, total, note)")
            database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", ORDERS)
    return database


def measure():
    database, steps = connect(), []
    database.set_progress_handler(lambda: steps.append(1), 1)
    for condition, matches in QUERIES.items():
        [total] = database.execute(f"SELECT sum(total) FROM orders WHERE {condition}").fetchone()
        if total != sum(order[4] for order in ORDERS if matches(order)):
            print(json.dumps({"valid": False, "note": f"wrong total for {condition}"}))
            return
    # Every index slows writes down, so one that no query uses makes the score worse.
    writes = int(os.environ.get("SHOP_WRITES", "200"))
    database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?, ?)", ORDERS[:writes])
    database.rollback()
    print(json.dumps({"valid": True, "score": len(steps)}))


def apply():
    connect().executescript(Path("indexes.sql").read_text())


def snapshot():
    copy = f"{DATABASE}.{hashlib.sha256(DATABASE.read_bytes()).hexdigest()[:12]}"
    print(shutil.copy(DATABASE, copy))


def restore():
    shutil.copy(os.environ["CRUCIBLE_TOKEN"], DATABASE)


{"measure": measure, "apply": apply, "snapshot": snapshot, "restore": restore}[sys.argv[1]]()
