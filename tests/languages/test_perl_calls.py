"""What is particular to Perl."""

import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from languages.scripted import Scripted, cancel_stream, post, read_stream
from workers.frames import Kind

pytestmark = pytest.mark.family("perl")

# With no `use Dancer2`: Fission compiles the file in a package that has the keywords.
FUNCTION = r"""
    my %actions = (
        '/request' => sub {
            send_as JSON => {
                class => ref shift, params => scalar params, user => request_header('X-User'),
                cookie => cookie('b')->value, body => request->body,
            };
        },
        '/upload'   => sub { content_type 'a/b'; upload('file')->content },
        '/cookies'  => sub { cookie a => 1; cookie b => 2; status 'created'; 'made' },
        '/redirect' => sub { redirect '/elsewhere' },
        '/error'    => sub { send_error 'refused', 403 },
        '/halt'     => sub { status 401; halt 'stopped'; die },
        '/template' => sub { template 'page', { name => 'you' } },
        '/file.txt' => sub { status 202; send_file 'file.txt' },
        '/wide'     => sub { content_type 'application/json'; qq("\x{2713}") },
        '/die'      => sub { Helper::fail() },
        '/object'   => sub { bless {}, 'Other' },
        '/caught'   => sub { eval { die 'caught' }; 'fine' },
        '/delayed'  => sub { delayed { flush; content 'a'; content 'b'; done } },
        '/endless'  => sub { delayed { content 'x' while 1 } },
        '/silent'   => sub { delayed { 1 } },
        '/child'    => sub { content_type 'a/b'; scalar `readlink /proc/\$\$/fd/[34]; echo \$NOTE` },
        '/fork'     => sub { my $pid = fork or return 'the fork'; waitpid $pid, 0; "status $?" },
        '/hour'     => sub { (localtime 0)[2] },
    );
    use Helper;
    return sub { $actions{ $_[0]->path }->(@_) };
"""
FILES = {
    "app.pl": FUNCTION,
    "lib/Helper.pm": 'package Helper;\nsub fail { die "plainly\\n" }\n1;',
    "views/page.tt": "Hello, [% name %]",
    "public/file.txt": "bundled " * 20_000,
}


@pytest.fixture
def perl(tmp_path):
    with Scripted("perl", tmp_path) as own:
        yield own


@pytest.fixture(scope="module")
def function(tmp_path_factory):
    with Scripted("perl", tmp_path_factory.mktemp("perl")) as own:
        yield own.run(own.write(FILES), NOTE="né", TZ="XXX-3")


def test_the_request_is_dancers(function):
    headers = [
        ("x-fission-params-user_id", "é".encode().decode("latin-1")),
        ("x-user", "vouched"),
        ("x_user", "claimed"),
        ("cookie", "a=1"),
        ("cookie", "b=2"),
        ("content-type", "application/x-www-form-urlencoded"),
    ]
    assert json.loads(function.call("/request?q=1", method="POST", headers=headers, body=b"f=2").body) == {
        "class": "Dancer2::Core::Request",
        "params": {"q": "1", "f": "2", "user_id": "é"},
        "user": "vouched",
        "cookie": "2",
        "body": "f=2",
    }


def test_an_upload_is_parsed(function):
    body = b'--x\r\ncontent-disposition: form-data; name="file"; filename="a"\r\n\r\n\xff\x00\r\n--x--\r\n'
    assert post(function, "/upload", "multipart/form-data; boundary=x", body).body == b"\xff\x00"


@pytest.mark.parametrize(
    ("path", "status", "text", "headers"),
    [
        ("/cookies", 201, "made", [("set-cookie", "a=1"), ("set-cookie", "b=2")]),
        ("/redirect", 302, "/elsewhere", [("location", "/elsewhere")]),
        ("/error", 403, "refused", []),
        ("/halt", 401, "stopped", []),
        ("/template", 200, "Hello, you", [("content-type", "text/html")]),
        ("/file.txt", 202, FILES["public/file.txt"], [("content-type", "text/plain")]),
        ("/wide", 200, '"✓"', [("content-length", "5")]),
        ("/caught", 200, "fine", []),
        ("/hour", 200, "3", []),
    ],
    ids=lambda value: value if str(value).startswith("/") else "",
)
def test_dancers_keywords(function, path, status, text, headers):
    reply = function.call(path)
    assert reply.status == status, reply.text
    assert text in b"".join(read_stream(function, reply)).decode()
    assert set(headers) <= {(name, value.partition(";")[0]) for name, value in reply.headers}


def test_head_gets_the_length_and_no_body(function):
    reply = function.call("/caught", method="HEAD")
    assert (dict(reply.headers)["content-length"], reply.body) == ("4", b"")


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/die", "plainly (lib/Helper.pm line 2)\n  at lib/Helper.pm line 2\n  at app.pl line 16\n"),
        ("/object", "Unrecognized response type from route: Other."),
        ("/silent", "the delayed response ended with no content, flush or done"),
    ],
)
def test_a_failure_names_its_place(function, path, text):
    reply = function.call(path)
    assert (reply.kind, reply.text[: len(text)]) == (Kind.FAILED, text)


def test_a_delayed_response_is_streamed_until_the_caller_goes(function):
    assert cancel_stream(function, function.call("/endless")).kind == Kind.DATA
    assert read_stream(function, function.call("/delayed")) == [b"a", b"b"]


def test_children_get_the_variables_and_not_the_protocol(function):
    assert function.call("/child").text == "né\n"
    assert function.call("/fork").text == "status 0"


def test_anyevents_watchers_run_during_and_between_calls(perl):
    source = """
        use AnyEvent;
        our $idle = AnyEvent->timer(after => 0, cb => sub { print "between calls\\n" });
        my $timer;
        sub { delayed { $timer = AnyEvent->timer(after => 0.01, cb => delayed { content 'later'; done }) } };
    """
    worker = perl.run(perl.write({"app.pl": source}))
    worker.wait_for_log("between calls")
    for _ in range(2):
        assert read_stream(worker, worker.call()) == [b"later"]


def test_a_watcher_has_no_requests_id(perl):
    source = """
        my $timer;
        sub {
            print "called\\n";
            require AnyEvent;
            delayed {
                $timer = AnyEvent->timer(after => 0, cb => delayed { print "watched\\n"; content 1; done });
            };
        };
    """
    worker = perl.run(perl.write({"app.pl": source}))
    read_stream(worker, worker.call(headers=[("x-fission-request-id", "r1")]))
    assert worker.lines() == [("r1", "called"), ("", "watched")]


def test_a_package_of_its_own_has_its_settings_and_hooks(perl):
    source = """
        package Shop;
        use Dancer2;
        set serializer => 'JSON';
        hook before => sub { var seen => 1 };
        hook after_error => sub { shift->status(503) };
        END { print "bye\\n" }
        sub { request->is_post ? { got => body_parameters->get('a'), seen => var 'seen' } : die 'own page' };
    """
    worker = perl.run(perl.write({"user": source}) / "user")
    assert json.loads(post(worker, "/", "application/json", b'{"a":2}').body) == {"got": 2, "seen": 1}
    assert worker.call().status == 503
    worker.process.terminate()
    assert (worker.exit_status(), worker.log().splitlines()[-1]) == (0, "bye")


@pytest.mark.parametrize("entrypoint", ["bin/app", "project/bin/app.pl"])
def test_an_entrypoint_may_start_inside_the_archives_folder(perl, entrypoint):
    files = {"project/bin/app.pl": "use A; sub { A::a() }", "project/lib/A.pm": "sub A::a { 'a' } 1"}
    assert perl.run(perl.write(files), entrypoint).call().text == "a"


@pytest.mark.parametrize(
    ("files", "entrypoint", "message"),
    [
        ({"a.pl": "1;\nmy $x = ;"}, "", 'syntax error at a.pl line 2, near "= ;"'),
        ({"a.pl": "1;"}, "", "a.pl must evaluate to a sub; end it with `return sub { ... };`"),
        ({"a.pl": "", "b.pm": ""}, "", "give the function's file as the entrypoint: one of a.pl, b.pm"),
        (
            {"a.pl": "get '/' => sub { 1 }; dance;"},
            "",
            "a.pl starts a server; in place of its routes and `dance`, end it with `return sub { ... };`",
        ),
        (
            {"a.pl": "use Absent;"},
            "",
            "Can't locate Absent.pm in @INC (you may need to install the Absent module) at a.pl line 1.",
        ),
        ({"a.pl": ""}, "../a.pl", "the entrypoint ../a.pl is outside the code"),
    ],
)
def test_code_that_does_not_load(perl, files, entrypoint, message):
    assert perl.refusal(files, entrypoint) == message


def test_findbin_finds_the_functions_folder(perl):
    files = {"a.pl": 'use FindBin qw($Bin); use lib "$Bin/b"; use C; \\&C::d', "b/C.pm": "sub C::d { 7 } 1"}
    assert perl.run(perl.write(files)).call().text == "7"


@pytest.mark.parametrize(("setting", "warnings"), [("", 1), ("set serializer => 'JSON';", 0)])
def test_a_reference_that_nothing_serializes_is_named_once(perl, setting, warnings):
    worker = perl.run(perl.write({"a.pl": setting + "sub { [1] }"}))
    assert [worker.call().status for _ in range(2)] == [200, 200]
    assert worker.log().count("returned a reference") == warnings


def test_an_installed_module_takes_the_place_of_the_workers(perl):
    real = Path(subprocess.check_output(["perl", "-MURI", "-e", "print $INC{'URI.pm'}"], text=True))
    code = perl.write({"app.pl": "use URI; sub { $URI::IS_OWN . $ENV{NOTE} . `readlink /proc/self/fd/3` }"})
    (own := code / "local/lib/perl5").mkdir(parents=True)
    (own / "URI.pm").write_text(f"$URI::IS_OWN = 'own ';\n{real.read_text()}")
    worker = perl.run(code, NOTE="kept")
    assert (worker.call().text, worker.log()) == ("own kept", "")


def test_a_build_fails_in_the_words_of_its_tools(perl, tmp_path):
    result, log = perl.build(perl.write({"cpanfile": "requires 'Absent';", "vendor/cache/authors/.keep": ""}))
    assert (result, "Module 'Absent' is not installed" in log) == (None, True), log

    (only_perl := tmp_path / "bin").mkdir()
    (only_perl / "perl").symlink_to(shutil.which("perl"))
    result, log = perl.build(perl.write({"cpanfile": ""}), PATH=str(only_perl))
    assert (result, log) == (None, "cpanm is missing; install it (Debian: apt install cpanminus make)\n")


def test_a_build_fails_only_for_a_fault_in_a_functions_text(perl):
    files = {"a.pl": "use B2;\nsub { 1 }", "lib/B2.pm": "1;\nmy $x = ;"}
    result, log = perl.build(perl.write(files))
    assert (result, "syntax error at lib/B2.pm line 2" in log) == (None, True), log

    files = {
        "lax.pl": "die 'ran';\nreturn sub { status 'created'; $undeclared }",
        "needy.pl": "BEGIN { die 'no secret' }\nsub { 1 }",
        "included.pl": "keyword_of_its_includer 'a';",
    }
    result, log = perl.build(perl.write(files))
    assert result, log
    assert log.splitlines()[1:] == ["needy.pl is not checked until it loads: no secret at needy.pl line 1."]


def test_a_build_reuses_the_modules_of_the_same_cpanfile(perl, tmp_path):
    module = {
        "Makefile.PL": "use ExtUtils::MakeMaker; WriteMakefile(NAME => 'Far', VERSION => 1);",
        "lib/Far.pm": "package Far; our $VERSION = 1; sub text { 'from afar' } 1;",
    }
    (archive := tmp_path / "mirror/authors/id/T/TE/TEST/Far-1.tar.gz").parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(perl.write(module), "Far-1")
    (index := tmp_path / "index.txt").write_text("Far 1 T/TE/TEST/Far-1.tar.gz\n")

    def build(cpanfile: str) -> tuple[Path | None, str]:
        source = perl.write({"cpanfile": cpanfile, "a.pl": "use Far; \\&Far::text"})
        return perl.build(source, PERL_CPANM_OPT=f"--from file://{tmp_path}/mirror --mirror-index {index}")

    result, log = build("requires 'Far';")
    assert result, log
    archive.unlink()
    result, log = build("requires 'Far';")
    assert result, log
    assert perl.run(result).call().text == "from afar"
    assert build("requires 'Far', '1';")[0] is None
