"""Sessions travel to the workers of joblib and Dask."""

import joblib
import numpy as np
from dask.distributed import Client

import sard


def test_joblib_and_dask(pipeline, customers, tmp_path):
    (tmp_path / "model.onnx").write_bytes(pipeline.SerializeToString())
    session = sard.InferenceSession(tmp_path / "model.onnx")
    parts = [customers.slice(start, 1000).to_pandas() for start in (0, 1000, 2000)]
    expected = [session.run_table(part) for part in parts]
    results = joblib.Parallel(2)(joblib.delayed(session.run_table)(part) for part in parts)
    np.testing.assert_equal(results, expected)
    feeds = {name: parts[0][[name]].to_numpy() for name in ("age", "visits", "city")}
    [[labels]] = joblib.Parallel(2)([joblib.delayed(session.run)(["output_label"], feeds)])
    np.testing.assert_equal(labels, expected[0]["output_label"])
    with Client(n_workers=2, host="127.0.0.1", dashboard_address=None) as client:
        shared = client.scatter(session, broadcast=True)
        (tmp_path / "model.onnx").unlink()
        futures = [client.submit(sard.InferenceSession.run_table, shared, part) for part in parts]
        np.testing.assert_equal(client.gather(futures), expected)
