"""connector.py PORT PASSWORD: prints what MySQL Connector/Python sees, in pure Python and with its C extension."""

import json
import sys

import mysql.connector  # type: ignore[import]

TOP = "SELECT script_name, req_count, req_time_total FROM report_by_script_name WHERE req_count > %s ORDER BY 2 DESC"


def read(**options: bool) -> object:
    try:
        with mysql.connector.connect(host="127.0.0.1", port=int(sys.argv[1]), user="root", password=sys.argv[2],
                                     database="pinba", **options) as connection:
            connection.reset_session()
            results = []
            for prepared in (False, True):
                with connection.cursor(prepared=prepared) as cursor:
                    cursor.execute(TOP, (0,))
                    results.append(cursor.fetchall())
            return results
    except mysql.connector.Error as error:
        return error.msg


print(json.dumps({"pure": read(use_pure=True), "extension": read(use_pure=False),
                  "pure, compressing": read(use_pure=True, compress=True),
                  "extension, compressing": read(use_pure=False, compress=True)}))
