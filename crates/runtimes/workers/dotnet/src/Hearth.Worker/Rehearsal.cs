using System.Text;
using System.Text.Json;

namespace Hearth.Worker;

/// <summary>Loads a sample function and calls it, by the same code as a real one, so that none is left to compile.</summary>
internal static class Rehearsal
{
    private const string Headers = "host\nlocalhost\naccept\n*/*\nx-fission-params-id\n1\nevent-id\n1";
    private const string Json = """{"Name":"a","Count":1}""";

    public static void Run(Convention convention)
    {
        using var script = new MemoryStream();
        var writer = new Connection(Stream.Null, script);
        writer.Send(Load(convention));
        writer.Send(Request(1, $"GET\n/text?name=a%20b\n{Headers}", ""));
        writer.Send(Request(2, $"GET\n/json?name=a\n{Headers}", ""));
        writer.Send(Request(3, $"POST\n/\n{Headers}\ncontent-type\napplication/json\ncontent-length\n{Json.Length}", Json));
        script.Position = 0;

        using var answers = new MemoryStream();
        var connection = new Connection(script, answers);
        if (Program.Load(connection, convention) is { } function)
        {
            var server = new Server(connection, function, () => true);
            server.Serve();
            SpinWait.SpinUntil(() => server.IsIdle, TimeSpan.FromSeconds(30));
        }
        ReportFailures(answers.ToArray());
        // A ticket is read so.
        Libc.TryReadByte(-1);
    }

    private static Frame Load(Convention convention)
    {
        var order = new Dictionary<string, object>
        {
            ["convention"] = convention.Name,
            ["code"] = Path.Join(AppContext.BaseDirectory, "rehearsal"),
            ["entrypoint"] = convention.SampleEntrypoint,
            ["env"] = new Dictionary<string, string> { ["HEARTH_CONVENTION"] = convention.Name },
        };
        return new Frame(Kind.Load) { Payload = JsonSerializer.SerializeToUtf8Bytes(order) };
    }

    private static Frame Request(uint id, string head, string body) =>
        new(Kind.Request, id) { Argument = head.Length, Payload = Encoding.Latin1.GetBytes(head + body) };

    private static void ReportFailures(byte[] answers)
    {
        var reader = new Connection(new MemoryStream(answers), Stream.Null);
        while (reader.Receive() is { } frame)
        {
            if (frame.Kind == Kind.Failed)
            {
                Console.Error.WriteLine($"the worker's rehearsal failed: {Encoding.UTF8.GetString(frame.Payload)}");
            }
        }
    }
}
