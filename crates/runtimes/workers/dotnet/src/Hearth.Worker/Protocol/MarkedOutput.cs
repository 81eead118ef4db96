using System.Text;

namespace Hearth.Worker;

/// <summary>Marks what a request's code prints with that request's id.</summary>
internal sealed class MarkedOutput(Stream log, string idHeader) : TextWriter
{
    private static readonly AsyncLocal<Owner?> Current = new();

    private readonly StreamWriter _writer = new(log, new UTF8Encoding(false), bufferSize: 4096);

    /// <summary>The first half of a character, whose second is yet to be written.</summary>
    private char? _highSurrogate;

    public override Encoding Encoding => _writer.Encoding;

    public static void Install(string idHeader)
    {
        Console.SetOut(new MarkedOutput(Console.OpenStandardOutput(), idHeader));
        Console.SetError(new MarkedOutput(Console.OpenStandardError(), idHeader));
    }

    /// <summary>Until the result is disposed of. What is left running then may do any request's work.</summary>
    public static IDisposable Attribute(Frame request) => Current.Value = new Owner(request);

    public override void Write(char value)
    {
        if (char.IsHighSurrogate(value))
        {
            _highSurrogate = value;
            return;
        }
        Write($"{_highSurrogate}{value}");
        _highSurrogate = null;
    }

    public override void Write(char[] buffer, int index, int count) => Write(buffer.AsSpan(index, count));

    public override void Write(string? value) => Write(value.AsSpan());

    public override void Write(ReadOnlySpan<char> buffer) => Print(buffer, "");

    public override void WriteLine(string? value) => Print(value, NewLine);

    private static string Mark(string id) => $"\u001fhearth:{id}\u001e";

    private void Print(ReadOnlySpan<char> text, string ending)
    {
        var (mark, end) = Current.Value?.Id(idHeader) is { } id ? (Mark(id), Mark("")) : ("", "");
        _writer.Write(string.Concat(mark, text, ending, end));
        _writer.Flush();
    }

    private sealed class Owner(Frame request) : IDisposable
    {
        private volatile Frame? _request = request;
        private string? _id;

        public string? Id(string header) => _request is { } frame
            ? _id ??= Heads.ParseRequest(frame.Payload.AsSpan(0, frame.Argument)).Headers[header]
            : null;

        public void Dispose() => _request = null;
    }
}
