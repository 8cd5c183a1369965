import json
import os
import shutil
import struct
import subprocess
import sys
from contextlib import contextmanager

import pyarrow.parquet as pq
import pytest
import yaml

import xcol
from tests.builders import (
    captured,
    cpu_op,
    event,
    field,
    gpu,
    host,
    kernel,
    space,
    stream,
    thread,
    varint,
)
from tests.conftest import records
from xcol.attach.tables import attachment_versions
from xcol.errors import XcolWarning
from xcol.store.folder import DatasetFolder

VIEWS = ("triton_resources", "batch_resources", "collections", "named_devices", "asked_and_used")
SECRET = "hunter2-s3cr3t"
HOUR_NS = 3600 * 10**9

JOB = """\
taskGroups:
- taskCount: 3
  taskSpec:
    computeResource:
      cpuMilli: 1500
      memoryMib: 4096
allocationPolicy:
  instances:
  - policy:
      machineType: n1-standard-8
      provisioningModel: SPOT
      accelerators:
      - type: nvidia-tesla-t4
        count: 4
"""
JOB_JSON = json.dumps(yaml.safe_load(JOB), indent=2)
CONFIG = """\
name: "net"
input [ { name: "x" dims: [ -1 ] } ]
instance_group [
  { count: 2 kind: KIND_GPU gpus: [ 0, 2 ]
    rate_limiter { resources [ { name: "slots" global: True count: 3 } ] } }
]
"""
DEVICE = """\
name: "/GPU:0"
properties {
  type: "GPU" vendor: "NVIDIA" model: "V100" frequency: 1530 num_cores: 64 bandwidth: 898048000
  environment { key: "architecture" value: "7.0" }
}
"""


def trace(start_ns=HOUR_NS):
    """GPU 0 is busy for 50 of 100, GPU 1 for all of its 100, and GPU 2 runs nothing."""
    return space(
        gpu(stream(kernel("a", 0, 20), kernel("b", 70, 100)), core_count=80),
        gpu(stream(kernel("a", 0, 100)), number=1),
        gpu(number=2),
        host(thread(event("w/Assign:Assign", 0, 100)), thread(event("x:Add", 0, 50))),
        captured(start_ns),
    )


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data set [1]"


@pytest.fixture
def dataset(save, root):
    with xcol.convert(save("logs/a.xplane.pb", trace()), root) as opened:
        yield opened


@pytest.fixture
def attach(dataset, save):
    def attached(name, content, **options):
        path = save(name, content.encode() if isinstance(content, str) else content)
        return records(dataset.attach(path, **options))

    return attached


def select(dataset, query):
    return dataset.sql(query).fetchall()


def stored_files(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def meta_graph(tags=(), **collections):
    """Written with TensorFlow's field numbers, not with the schema under test."""
    info = b"".join(field(4, tag.encode()) for tag in tags) + field(5, b"2.0.0")
    entries = (field(1, key.encode()) + field(2, value) for key, value in collections.items())
    return field(1, info) + b"".join(field(4, entry) for entry in entries)


def variables(*names):
    return field(2, b"".join(field(1, field(1, name.encode())) for name in names))


@pytest.fixture(scope="module")
def sample(samples, tmp_path_factory):
    """The columns of a view's rows for one sample file, attached beside the V100 trace."""
    root = tmp_path_factory.mktemp("samples") / "dataset"
    with xcol.convert(samples / "traces/nvidia-v100", root) as dataset:
        files = [path for path in (samples / "context").glob("*/**/*") if path.is_file()]
        with pytest.warns(XcolWarning, match=r"api_response.json .*\$\{projectId}, \$\{jobID}"):
            dataset.attach(files)

        def rows(view, file, columns, rest=""):
            query = f"SELECT {columns} FROM {view} WHERE ends_with(file, '/{file}') {rest}"
            return select(dataset, query)

        rows.dataset = dataset
        yield rows


@pytest.mark.parametrize(
    ("file", "model", "groups", "resources"),
    [
        (
            "guide_example/config.pbtxt",
            ("guide_example", None, None, None),
            [(None, "KIND_GPU", 1, [0, 1, 2], 2)],
            [(0, "R1", False, 4), (0, "R2", True, 2)],
        ),
        (
            "sdxl/config.pbtxt",
            ("sdxl", None, "diffusion", 1),
            [(None, "KIND_GPU", 1, [0], None)],
            [],
        ),
        (
            "ranker/config.pbtxt",
            ("ranker", "ranker", "onnxruntime", 16),
            [
                ("fast", "KIND_GPU", 2, [0, 1], 3),
                (None, "KIND_GPU", None, [2, 3], None),
                (None, "KIND_CPU", None, [], None),
            ],
            [
                (0, "scratch_mib", False, 512),
                (0, "db_conn", True, 1),
                (2, "db_conn", True, 2),
                (2, "slot#1", False, None),
            ],
        ),
        (
            "ranker_endpoint.json",
            ("ranker", "ranker", "onnxruntime", 16),
            [
                ("fast", "KIND_GPU", 2, [0, 1], 3),
                ("ranker_1", "KIND_GPU", 1, [2, 3], None),
                ("ranker_2", "KIND_CPU", 2, [], 0),
            ],
            [
                (0, "scratch_mib", False, 512),
                (0, "db_conn", True, 1),
                (2, "db_conn", True, 2),
                (2, "slot#1", False, 0),
            ],
        ),
    ],
)
def test_triton_samples(sample, file, model, groups, resources):
    columns = "DISTINCT model, model_name, backend, max_batch_size"
    assert sample("triton_groups", file, columns) == [model]
    columns = "group_name, kind, instance_count, gpus, priority"
    assert sample("triton_groups", file, columns, "ORDER BY group_index") == groups
    assert sample("triton_resources", file, "group_index, name, global, count") == resources


def test_triton_defaults_are_those_that_the_endpoint_applies(sample):
    columns, order = "instance_group, effective_instance_count", "ORDER BY group_index"
    assert sample("triton_groups", "ranker/config.pbtxt", columns, order) == sample(
        "triton_groups", "ranker_endpoint.json", "group_name, instance_count", order
    )


@pytest.mark.parametrize(
    ("file", "given"),
    [
        (
            "numbers.json",
            "cpu_milli=2000 memory_mib=2048 task_count=4 parallelism=2 machine_type=e2-standard-4",
        ),
        (
            "api_response.json",
            "job=projects/${projectId}/locations/us-central1/jobs/${jobID} cpu_milli=2000 "
            "memory_mib=2000 task_count=1 parallelism=1 state=QUEUED run_duration_ps=0",
        ),
        (
            "no_compute_resource.json",
            "task_count=1 machine_type=a2-highgpu-2g provisioning_model=STANDARD",
        ),
        (
            "describe_gpu.yaml",
            "job=projects/example/locations/us-central1/jobs/train-01 cpu_milli=60000 "
            "memory_mib=204800 boot_disk_mib=51200 task_count=2 parallelism=2 "
            "task_count_per_node=1 machine_type=n1-standard-64 provisioning_model=SPOT "
            "accelerator_type=nvidia-tesla-v100 accelerator_count=8 state=SUCCEEDED "
            "run_duration_ps=754250000000000",
        ),
        (
            "snake_case.yaml",
            "cpu_milli=500 gpu_count=1 task_count=3 machine_type=n1-standard-8 "
            "accelerator_type=nvidia-tesla-t4 accelerator_count=2",
        ),
    ],
)
def test_batch_samples(sample, file, given):
    columns = "* EXCLUDE (run, file, accelerators, has_flexibility_policy)"
    query = f"SELECT {columns} FROM batch_resources WHERE ends_with(file, '/{file}')"
    (row,) = records(sample.dataset.sql(query))
    found = [f"{k}={v}" for k, v in row.items() if v is not None and not k.startswith("effective")]
    assert found == given.split()


HALF = ["a:0", "b:0", "c:0", "a2:0", "c2:0"]
OLD = ["a:0", "b:0", "global_step:0"]
BLOG = ["W_hidden:0", "b_hidden:0", "W_final:0", "b_final:0"]


@pytest.mark.parametrize(
    ("file", "graph", "trainable", "values"),
    [
        (
            "half_plus_two_cpu/saved_model.pb",
            (0, ["serve"], "1.14.0"),
            [(True,)],
            {
                "variables bytes_list": HALF,
                "trainable_variables bytes_list": HALF,
                "asset_filepaths node_list": ["Const:0"],
                "saved_model_main_op node_list": ["group_deps"],
                "saved_model_assets any_list": ["foo.txt"],
            },
        ),
        (
            "half_plus_two_tf2/saved_model.pb",
            (0, ["serve"], "2.14.0"),
            [],
            {"saved_model_main_op node_list": ["NoOp"]},
        ),
        (
            "export.meta",
            (0, [], "0.12.head"),
            [(None,)],
            {
                "variables bytes_list": OLD,
                "trainable_variables bytes_list": OLD,
                "asset_filepaths node_list": ["Const_1:0", "Const_2:0"],
                "serving_init_op node_list": ["group_deps"],
                "serving_assets any_list": ["tensorflow.serving.AssetFile"] * 2,
                "serving_graph any_list": ["tensorflow.GraphDef"],
                "serving_signatures any_list": ["tensorflow.serving.Signatures"],
            },
        ),
        (
            "blog_text/saved_model.pbtxt",
            (0, ["serve"], "1.4.1"),
            [(None,)],
            {
                "trainable_variables bytes_list": BLOG,
                "variables bytes_list": [
                    *BLOG,
                    "global_step:0",
                    *(name.replace(":0", "/Adagrad:0") for name in BLOG),
                ],
                "summaries node_list": ["loss_1:0", "accuracy_1:0"],
                "train_op node_list": ["Adagrad"],
            },
        ),
    ],
)
def test_collection_samples(sample, file, graph, trainable, values):
    columns = "DISTINCT meta_graph_index, tags, tensorflow_version"
    assert sample("collections", file, columns) == [graph]
    columns = "key || ' ' || kind, list(value ORDER BY position)"
    assert dict(sample("collections", file, columns, "GROUP BY 1")) == values
    assert sample("collections", file, "DISTINCT trainable", "AND kind = 'bytes_list'") == trainable


def test_device_samples(sample):
    columns = "* EXCLUDE (run, file)"
    assert sample("named_devices", "v100.pbtxt", columns) == [
        (
            *("/job:localhost/replica:0/task:0/device:GPU:0", "/device:GPU:0", "GPU", "NVIDIA"),
            *("V100", 1530, 80, {"architecture": "7.0"}, None, 24576, None, None, None),
            *(16945512448, 898048000),
        )
    ]
    assert sample("named_devices", "cpu.pbtxt", columns) == [
        (
            *("/CPU:0", "/host:CPU", "CPU", None, None, 2200, 16, {}, None),
            *(32768, 1048576, 33554432, None, None, None),
        )
    ]


def test_the_v100_sample_converts_to_the_units_of_its_trace(sample, samples, dataset):
    query = """
        SELECT architecture, core_count, clock_hz, memory_bytes, peak_bytes_per_second
        FROM device_info WHERE device = '/device:GPU:0'
    """
    dataset.attach(samples / "context/devices/v100.pbtxt")
    with xcol.open(samples / "traces/nvidia-v100") as real:
        assert select(dataset, query) == select(real, query)


def test_views_are_empty_with_the_same_columns_until_something_is_attached(dataset, attach):
    def shapes():
        return [(dataset.sql(f"FROM {view}").description) for view in VIEWS]

    before = shapes()
    assert [select(dataset, f"FROM {view}") for view in VIEWS] == [[]] * len(VIEWS)
    assert not attachment_versions(dataset.folders)
    attach("job.yaml", JOB)
    attach("net/config.pbtxt", CONFIG)
    attach("gpu.pbtxt", DEVICE)
    attach("graph.meta", meta_graph(variables=variables("w:0")))
    assert attachment_versions(dataset.folders)
    assert all(select(dataset, f"FROM {view}") for view in VIEWS)
    assert shapes() == before


def test_reading_attachments_needs_no_parser(root, attach):
    attach("job.yaml", JOB)
    script = (
        "import sys, xcol\n"
        "print(xcol.open(sys.argv[1]).sql('SELECT cpu_milli FROM batch_resources').fetchall())\n"
        "print({'yaml', 'google.protobuf', 'pyarrow'} & sys.modules.keys())"
    )
    run = subprocess.run([sys.executable, "-c", script, root], capture_output=True, text=True)
    assert run.stdout.split() == ["[(1500,)]", "set()"], run.stderr


def test_a_job_is_stored_as_plain_parquet(root, dataset, attach, tmp_path):
    file = (tmp_path / "job's.yaml").as_posix()
    assert attach("job's.yaml", JOB) == [
        {"file": file, "run": "logs", "kind": "batch", "row_count": 1}
    ]
    (row,) = pq.read_table(root / "attachments/batch").to_pylist()
    assert {name: value for name, value in row.items() if value} == {
        "file": file,
        "cpu_milli": 1500,
        "memory_mib": 4096,
        "task_count": 3,
        "machine_type": "n1-standard-8",
        "provisioning_model": "SPOT",
        "accelerators": [{"type": "nvidia-tesla-t4", "count": 4}],
    }


@pytest.mark.parametrize(
    ("machine", "gpus"),
    [("a2-highgpu-2g", 2), ("a3-megagpu-8g", 8), ("g2-standard-48", 4), ("e2-standard-4", None)],
)
def test_batch_defaults_stand_beside_what_the_file_gives(dataset, attach, machine, gpus):
    job = {
        "taskGroups": {"taskCount": 9, "taskEnvironments": [{}, {}]},
        "allocationPolicy": {"instances": {"policy": {"machineType": machine}}},
    }
    attach("job.json", json.dumps(job))
    given = "cpu_milli, memory_mib, task_count, parallelism, accelerator_count"
    assert select(dataset, f"SELECT {given} FROM batch_resources") == [(None, None, 9, None, None)]
    assert select(dataset, "SELECT COLUMNS('effective_.*') FROM batch_resources") == [
        (2000, 2000, 2, 2, gpus)
    ]


def test_a_flexibility_policy_overrides_the_instances(dataset, attach):
    attach("job.yaml", JOB + "  instanceFlexibilityPolicy: {instanceSelections: {}}\n")
    query = "SELECT has_flexibility_policy, machine_type, accelerator_count FROM batch_resources"
    assert select(dataset, query) == [(True, None, None)]


def test_triton_defaults_stand_beside_what_the_file_gives(dataset, attach):
    config = """
        backend: "onnxruntime"
        instance_group { rate_limiter { resources { name: "r" count: 5 } } }
        instance_group { kind: KIND_CPU rate_limiter {
            resources { name: "r" count: 9 } resources { name: "r" count: 1 } } }
    """
    assert attach("bert/configs/small.pbtxt", config)[0]["row_count"] == 2
    query = """
        SELECT model, model_name, instance_group, instance_count, effective_instance_count,
            priority, effective_priority, count, pool_count
        FROM triton_resources
    """
    assert select(dataset, query) == [
        ("bert", None, "bert_0", None, 1, None, 1, 5, 5),
        ("bert", None, "bert_1", None, 2, None, 1, 1, 5),
    ]


def test_all_five_kinds_of_collection_in_several_meta_graphs(dataset, attach):
    asset = field(1, b"type.googleapis.com/tensorflow.AssetFileDef") + field(2, field(2, b"v.txt"))
    train = meta_graph(
        ["train"],
        assets=field(5, field(1, asset)),
        floats=field(4, field(1, struct.pack("<2f", 0.5, 0.1))),
        ints=field(3, field(1, varint(0) + varint(-(2**63)))),
        local_variables=field(1, field(1, b"n:1")),
        mine=field(2, field(1, b"\xff\x00") + field(1, b"text")),
        trainable_variables=variables("w:0"),
        variables=variables("w:0", "step:0"),
    )
    serve = meta_graph(["serve", "gpu"], variables=variables("w:0") + field(2, field(1, b"\xff")))
    attach("saved_model.pb", field(1, 1) + field(2, train) + field(2, serve))
    query = (
        "SELECT meta_graph_index, tags, key, kind, position, value, is_trainable FROM collections"
    )
    assert select(dataset, query) == [
        (0, ["train"], "assets", "any_list", 0, "v.txt", None),
        (0, ["train"], "floats", "float_list", 0, "0.5", None),
        (0, ["train"], "floats", "float_list", 1, "0.1", None),
        (0, ["train"], "ints", "int64_list", 0, "0", None),
        (0, ["train"], "ints", "int64_list", 1, str(-(2**63)), None),
        (0, ["train"], "local_variables", "node_list", 0, "n:1", False),
        (0, ["train"], "mine", "bytes_list", 0, None, None),
        (0, ["train"], "mine", "bytes_list", 1, "text", None),
        (0, ["train"], "trainable_variables", "bytes_list", 0, "w:0", True),
        (0, ["train"], "variables", "bytes_list", 0, "w:0", True),
        (0, ["train"], "variables", "bytes_list", 1, "step:0", False),
        (1, ["serve", "gpu"], "variables", "bytes_list", 0, "w:0", False),
        (1, ["serve", "gpu"], "variables", "bytes_list", 1, None, None),
    ]
    query = """
        SELECT min(int64_list), max(float_list), max(any_list), max(bytes_list), max(node_list)
        FROM collections
    """
    assert select(dataset, query) == [(-(2**63), 0.5, "tensorflow.AssetFileDef", b"\xff\0", "n:1")]


def test_a_text_meta_graph_with_expanded_any_values(dataset, attach):
    graph = r"""
        graph_def { node { name: "w" } }
        collection_def { key: "variables" value { bytes_list { value: "\n\003w:0" } } }
        collection_def { key: "assets" value { any_list {
            value { [type.googleapis.com/tensorflow.AssetFileDef] { filename: "v.txt" } }
            value { [type.googleapis.com/my.Own] { size: 3 } }
        } } }
    """
    attach("graph.pb", graph)
    assert select(dataset, "SELECT value FROM collections") == [("v.txt",), ("my.Own",), ("w:0",)]


def test_a_graph_without_collections_is_no_error(dataset, attach):
    attach("graph.meta", meta_graph(variables=variables("w:0")))
    assert attach("graph.meta", meta_graph())[0]["row_count"] == 0
    assert select(dataset, "FROM collections") == []


PROPERTIES = {"type": "GPU", "vendor": "NVIDIA", "model": "V100", "frequency": "1530"}
PROPERTIES |= {"numCores": 64, "bandwidth": 898048000, "environment": {"architecture": 7.0}}
GROUP = {"count": "2", "kind": 1, "gpus": [0, "2"]}
GROUP |= {"rateLimiter": {"resources": {"name": "slots", "global": "true", "count": 3}}}
SAVED_FORMS = {
    "batch_resources": {
        "job.yaml": JOB,
        "windows.yaml": "\ufeff# ours\r\n" + JOB.replace("\n", "\r\n"),
        "windows.json": "\ufeff" + JOB_JSON.replace("\n", "\r\n").replace("  ", "\t"),
        "no_suffix": JOB,
        "strings.yaml": JOB.replace("1500", "'1500'").replace("count: 4", "count: '4'"),
        "lower_case.yaml": JOB.replace("SPOT", "' spot'"),
        "flow.yaml": "{uri: gs://bucket, " + repr(yaml.safe_load(JOB))[1:],
        "lone.yaml": JOB.replace("- ", "  "),
        "to_dict.yaml": JOB.replace("cpuMilli", "boot_disk_mib: '0'\n      cpu_milli")
        .replace("SPOT", "2")
        .replace("- type", "- type_"),
        "comments.json": "// ours\n"
        + JOB_JSON.replace("1500,", '1500, // "vCPUs"\n /* x */ # y').replace("4096", "4096,"),
        "twice.json": JOB_JSON.replace(
            '"cpuMilli"', '"cpuMilli": 1, "cpu_milli": 1500, "cpuMilli"'
        ),
        "unstored_placeholder.json": JOB_JSON.replace("{", '{"priority": ${P},', 1),
        "repr.json": repr(yaml.safe_load(JOB)),
        "list.json": f"[{JOB_JSON}]",
        "reply.json": f'{{"jobs": [{JOB_JSON}]}}',
        "request.json": f'{{"job": {JOB_JSON}}}',
        "parts.yaml": f"---\n{JOB}---\n",
    },
    "triton_resources": {
        "config.pbtxt": CONFIG,
        "windows.pbtxt": "\ufeff# name: 'x' {\r\n" + CONFIG.replace("\n", "\r\n"),
        "camel.pbtxt": CONFIG.replace("instance_group", "instanceGroup"),
        "reply.pbtxt": f"config {{ {CONFIG} }}",
        "config.json": json.dumps({"name": "net", "instance_group": GROUP}),
    },
    "named_devices": {
        "gpu.pbtxt": DEVICE,
        "gpu.json": json.dumps({"name": "/GPU:0", "properties": PROPERTIES}),
        "gpu.pb": field(1, b"/GPU:0")
        + field(
            2,
            field(1, b"GPU")
            + field(2, b"NVIDIA")
            + field(3, b"V100")
            + field(4, 1530)
            + field(5, 64)
            + field(6, field(1, b"architecture") + field(2, b"7.0"))
            + field(13, 898048000),
        ),
    },
}


@pytest.mark.parametrize("view", SAVED_FORMS)
def test_files_as_people_save_them_give_the_same_rows(dataset, attach, view):
    for name, content in SAVED_FORMS[view].items():
        attach(name, content)
    rows = select(dataset, f"SELECT parse_filename(file), * EXCLUDE (file) FROM {view}")
    assert len(rows) == len(SAVED_FORMS[view])
    found = {name: row for name, *row in rows}
    plain = found[next(iter(SAVED_FORMS[view]))]
    assert found == dict.fromkeys(SAVED_FORMS[view], plain)


BAD_FILES = {
    "cpu.yaml": (JOB.replace("1500", "${CPU_MILLI}"), "${CPU_MILLI} in taskGroups[0].taskSpec"),
    "bare.json": (JOB_JSON.replace("1500", "${CPU_MILLI}"), "placeholder ${CPU_MILLI} in"),
    "machine.yaml": (JOB.replace("n1-standard-8", "n1-${SIZE}"), "${SIZE} in machine_type"),
    "default.yaml": (JOB.replace("1500", f"${{CPU:-{SECRET}}}"), "placeholder ${CPU} in"),
    "count.pbtxt": (CONFIG.replace("count: 2", "count: ${N}"), "placeholder ${N} at line 4"),
    "quoted.pbtxt": (CONFIG.replace("count: 2", 'count: "${N}"'), "placeholder ${N} at line 4"),
    "label.pbtxt": (CONFIG.replace("slots", "${LABEL}"), "placeholder ${LABEL} in name"),
    "wrong.yaml": (JOB.replace("1500", SECRET), "computeResource.cpuMilli. Give a whole number"),
    "twice.yaml": (JOB.replace("memoryMib", "cpu_milli"), "cpu_milli twice"),
    "fraction.yaml": (JOB.replace("1500", "1.5"), "cpuMilli. Give a whole number"),
    "huge.yaml": (JOB.replace("1500", str(2**63)), "cpuMilli. Give a whole number"),
    "enum.yaml": (JOB.replace("SPOT", SECRET), "Give one of"),
    "shape.yaml": (f"taskGroups:\n- taskSpec: {SECRET}\n", "taskSpec. Give keys and values"),
    "syntax.yaml": (f"taskGroups:\n  password: {SECRET}: [\n", "not valid YAML, at line 2"),
    "tab.yaml": (JOB.replace("  taskSpec", "\ttaskSpec"), "at line 3, which has a tab"),
    "pasted.yaml": (JOB.replace("Count: ", "Count:\xa0"), "line 2, which has an unseen U+00A0"),
    "fenced.json": (f"```json\n{JOB_JSON}\n```", "Markdown fence"),
    "tag.yaml": (f"taskGroups: !!int {SECRET}\n", "not valid YAML"),
    "syntax.json": (f'{{"taskGroups": [\n{{"a": "{SECRET}" "b"}}]}}', "not valid JSON, at line 2"),
    "syntax.pbtxt": (f'backend: "x"\nplatform "{SECRET}"', "not valid protobuf text, at line 2"),
    "deep.json": ("[" * 100_000, "not valid JSON"),
    "empty.yaml": ("# nothing\n", "is empty"),
    "no_jobs.json": ("{}", "--kind"),
    "no_groups.yaml": ("status:\n  state: QUEUED\n", "without taskGroups"),
    "error.json": (json.dumps({"error": SECRET}), "a server's error reply"),
    "latin1.yaml": (JOB.encode() + b"# \xe9\n", "not UTF-8 text, at line 15"),
    "utf16.yaml": (JOB.encode("utf-16"), "save it as UTF-8"),
    "cut.meta": (meta_graph(variables=variables("w:0"))[:-2], "whole SavedModel"),
    "trace.pb": (trace(), "whole SavedModel"),
    "b.xplane.pb": (trace(), "xcol convert"),
    "folder/file": ("", "is a folder"),
}


def test_each_bad_file_gets_one_line_without_its_secrets_and_nothing_changes(
    root, attach, save, cli, tmp_path
):
    attach("job.yaml", JOB)
    before = stored_files(root)
    good = save("job.yaml", JOB.replace("1500", "7").encode())
    expected = {tmp_path / "absent.yaml": "Check the path"}
    for name, (content, message) in BAD_FILES.items():
        save(name, content.encode() if isinstance(content, str) else content)
        expected[tmp_path / name.partition("/")[0]] = message
    finished = cli("attach", root, good, *expected)
    assert finished.status == 1
    for line, (path, message) in zip(finished.err.splitlines(), expected.items(), strict=True):
        assert str(path) in line
        assert message in line
    assert SECRET not in finished.err + finished.out
    assert stored_files(root) == before


def test_a_placeholder_in_a_jobs_name_is_named_and_kept(dataset, attach):
    with pytest.warns(XcolWarning, match=r"\$\{ID}"):
        attach("job.yaml", "name: jobs/${ID}\n" + JOB)
    assert select(dataset, "SELECT job FROM batch_resources") == [("jobs/${ID}",)]


def test_an_unclear_kind_is_asked_for(dataset, attach):
    with pytest.raises(xcol.XcolError, match="--kind: triton, batch, collections, device"):
        attach("x.pbtxt", 'name: "/GPU:1"')
    attach("x.pbtxt", 'name: "/GPU:1"', kind="device")
    assert select(dataset, "SELECT device FROM named_devices") == [("/device:GPU:1",)]
    with pytest.raises(xcol.XcolError, match="is a batch file, not a triton one"):
        attach("job.yaml", JOB, kind="triton")
    with pytest.raises(xcol.XcolError, match="has no field that a device file has"):
        attach("other.json", '{"a": 1}', kind="device")
    with pytest.raises(xcol.XcolError, match="no kind named 'job'"):
        attach("job.yaml", JOB, kind="job")


def test_a_message_saved_on_its_own(dataset, attach):
    attach("resource.pbtxt", 'name: "R1" count: 4')
    attach("resource.json", '{"cpuMilli": 250}')
    assert select(dataset, "SELECT name, count FROM triton_resources") == [("R1", 4)]
    assert select(dataset, "SELECT cpu_milli FROM batch_resources") == [(250,)]


def test_a_secret_appears_nowhere_in_the_dataset(root, attach):
    job = yaml.safe_load(JOB) | {"labels": {"token": SECRET}}
    environment = {"variables": {"TOKEN": SECRET}}
    job["status"] = {"statusEvents": [{"description": SECRET}]}
    job["taskGroups"][0]["taskEnvironments"] = [environment]
    job["taskGroups"][0]["taskSpec"] |= {
        "environment": environment,
        "runnables": [{"script": {"text": f"login {SECRET}"}}, {"container": {"password": SECRET}}],
    }
    attach("job.json", json.dumps(job))
    attach(
        "config.pbtxt", CONFIG + f'parameters {{ key: "k" value {{ string_value: "{SECRET}" }} }}'
    )
    contents = [
        # Compression could hide the bytes.
        str(pq.read_table(path).to_pylist()).encode() + raw if path.suffix == ".parquet" else raw
        for path, raw in stored_files(root).items()
    ]
    assert any(b"nvidia-tesla-t4" in content for content in contents)
    assert not any(SECRET.encode() in content for content in contents)


def test_attaching_again_replaces_the_rows(root, dataset, attach, save, monkeypatch, tmp_path):
    dataset.attach(save("first", JOB.encode()), save("second", JOB.replace("1500", "2").encode()))
    monkeypatch.chdir(tmp_path)
    save("first", JOB.replace("1500", "1").encode())
    dataset.attach("first", "./first")
    assert select(dataset, "SELECT cpu_milli FROM batch_resources ORDER BY 1") == [(1,), (2,)]
    attach("second", DEVICE)
    assert select(dataset, "SELECT cpu_milli FROM batch_resources") == [(1,)]
    left = sorted(path.parent.name for path in stored_files(root / "attachments"))
    assert left == ["attachments", "attachments", "batch", "device"]


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_full_disk_changes_nothing(root, dataset, attach, save, monkeypatch, writes):
    attach("job.yaml", JOB)
    before = stored_files(root)
    create, room = DatasetFolder.create, iter(range(writes))

    @contextmanager
    def filling(self, file):
        with create(self, file) as stream:
            yield stream
            if next(room, None) is None:
                raise OSError(28, "No space left on device")

    monkeypatch.setattr(DatasetFolder, "create", filling)
    with pytest.raises(xcol.XcolError, match="No space left"):
        dataset.attach(save("job.yaml", JOB.encode()), save("gpu.pbtxt", DEVICE.encode()))
    assert stored_files(root) == before


def test_what_a_killed_attach_leaves_is_not_read(root, dataset, attach):
    attach("job.yaml", JOB)
    older = stored_files(root / "attachments")
    attach("job.yaml", JOB.replace("1500", "1"))
    for path, content in older.items():
        path.write_bytes(content)
    uncommitted = root / "attachments/batch" / f"ffffff{0:014x}-0.parquet"
    shutil.copy(next(path for path in older if path.suffix == ".parquet"), uncommitted)
    assert select(xcol.open(root), "SELECT cpu_milli FROM batch_resources") == [(1,)]
    attach("gpu.pbtxt", DEVICE)
    assert not any(path.exists() for path in (*older, uncommitted))


def test_a_damaged_manifest_is_named(root, dataset, attach):
    attach("job.yaml", JOB)
    (manifest,) = (root / "attachments").glob("*.json")
    manifest.write_text('{"traces": [], "files": [{"file": "x", "kind": ".."}]}')
    with pytest.raises(xcol.XcolError, match=f"{manifest.name} is damaged"):
        xcol.open(root).sql("FROM batch_resources")


def test_a_raw_trace_is_not_a_dataset(save, cli):
    finished = cli("attach", save("a.xplane.pb", trace()), save("job.yaml", JOB.encode()))
    assert finished.status == 1
    assert "xcol convert SOURCE -o DATASET" in finished.err


def test_each_run_has_its_own_attachments(root, dataset, save, cli):
    xcol.convert(save("later/a.xplane.pb", trace(2 * HOUR_NS)), root)
    job = save("job.yaml", JOB.encode())
    assert "--run which one the files describe: later, logs." in cli("attach", root, job).err
    assert "no run named 'x'" in cli("attach", root, job, "--run", "x").err
    assert cli("attach", root, job, "--run", "logs", "--format", "json").json[0]["run"] == "logs"
    save("job.yaml", JOB.replace("1500", "1").encode())
    assert cli("attach", root, job, "--run", "later").status == 0
    both, query = xcol.open(root), "SELECT run, cpu_milli FROM batch_resources ORDER BY run"
    assert select(both, query) == [("later", 1), ("logs", 1500)]
    assert both.catalog(run="logs").rows(query) == [("logs", 1500)]


def test_an_attachment_follows_its_run(root, attach, save, tmp_path):
    query = "SELECT run, cpu_milli FROM batch_resources"
    attach("job.yaml", JOB)
    grown = xcol.convert(save("logs/b.xplane.pb", trace() + field(4, b"b")), root)
    assert select(grown, query) == grown.catalog(host="b").rows(query) == [("logs", 1500)]
    renamed = xcol.convert(tmp_path / "logs", root, run_name="base")
    assert select(renamed, query) == [("base", 1500)]
    renamed.attach(save("job.yaml", JOB.replace("1500", "1").encode()))
    moved = xcol.open(shutil.move(root, tmp_path / "moved"))
    assert select(moved, query) == [("base", 1)]


def test_a_dataset_and_a_file_behind_urls(save):
    filesystem = pytest.importorskip("fsspec").filesystem("memory")
    url = f"memory://{os.urandom(4).hex()}"
    dataset = xcol.convert(save("a.xplane.pb", trace()), f"{url}/dataset")
    for cpu_milli in ("1", "2"):
        filesystem.pipe(f"{url}/job.yaml", JOB.replace("1500", cpu_milli).encode())
        dataset.attach(f"{url}/job.yaml")
    assert select(xcol.open(f"{url}/dataset"), "SELECT cpu_milli FROM batch_resources") == [(2,)]
    assert len(filesystem.find(f"{url}/dataset/attachments")) == 2


def test_device_info_takes_only_what_the_trace_lacks(dataset, attach):
    query = """
        SELECT device, vendor, model, architecture, core_count, clock_hz, peak_bytes_per_second,
            peak_flops_per_second
        FROM device_info WHERE core_count > 0 ORDER BY device
    """
    assert select(dataset, query) == [("/device:GPU:0", None, None, None, 80, None, None, None)]
    attach("gpu.pbtxt", DEVICE)
    attach("cpu.pbtxt", 'name: "/CPU:0" properties { num_cores: 16 frequency: 2200 }')
    clock = 1530 * 10**6
    assert select(dataset, query) == [
        ("/device:GPU:0", "NVIDIA", "V100", "7.0", 80, clock, 898048e6, 80 * clock * 1024),
        ("/host:CPU", None, None, None, 16, 2200 * 10**6, None, None),
    ]
    attach("other_task.pbtxt", DEVICE.replace("/GPU", "/task:1/device:GPU").replace("V100", "A100"))
    assert [row[:3] for row in select(dataset, query)] == [
        ("/device:GPU:0", "NVIDIA", None),
        ("/host:CPU", None, None),
    ]


def test_asked_stands_beside_used(dataset, attach):
    attach("a.yaml", JOB)
    attach("b.pbtxt", CONFIG)
    attach("c.json", json.dumps([{"name": f"/GPU:{n}"} for n in (0, 2)]), kind="device")
    rows = select(dataset, "SELECT resource, asked, used, detail FROM asked_and_used")
    assert [row[:3] for row in rows] == [
        ("GPUs per machine", 4, 2),
        ("cores per task", 1.5, (100 + 50) / 100),
        ("memory MiB per task", 4096, None),
        ("tasks at once", 3, 1),
        ("GPUs of model net", 2, 1),
        ("slots of model net", 3, None),
        ("device /GPU:0", 1, 1),
        ("device /GPU:2", 1, 0),
    ]
    details = [row[3] for row in rows]
    assert "busy 75.0%" in details[0]
    assert "asked by default" in details[3]
    assert "busy 50.0%" in details[4]
    assert all(details)


def test_a_capture_without_gpu_ops_cannot_tell_their_use(save, root):
    dataset = xcol.convert(save("a.xplane.pb", space(gpu(), host(thread(cpu_op("f", 0, 9))))), root)
    files = {"a.yaml": JOB, "b.pbtxt": CONFIG, "c.pbtxt": DEVICE}
    dataset.attach([save(name, content.encode()) for name, content in files.items()])
    query = "SELECT asked, used FROM asked_and_used WHERE resource LIKE '%GPU%'"
    assert select(dataset, query) == [(4, None), (2, None), (1, None)]
