using System.Text;

namespace Hearth.Worker;

/// <summary>Collects a request's body, since both conventions hand over the whole of it.</summary>
internal sealed class RequestBody
{
    /// <summary>That of Kestrel, the server in both platforms' images.</summary>
    private const int Limit = 30_000_000;
    private const int Window = 256 << 10;

    private readonly Connection _connection;
    private readonly MemoryStream _bytes;
    private readonly TaskCompletionSource<Stream?> _whole = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public RequestBody(Connection connection, Frame request)
    {
        _connection = connection;
        if (request.More)
        {
            _bytes = new MemoryStream();
            Grant(request.Id, Window);
        }
        else
        {
            var body = request.Payload[request.Argument..];
            _bytes = new MemoryStream(body.Array!, body.Offset, body.Count);
            _whole.SetResult(_bytes);
        }
    }

    public static byte[] Refusal => Encoding.UTF8.GetBytes($"the request's body is larger than {Limit} bytes\n");

    /// <summary>Gives null for a body that is too large.</summary>
    public Task<Stream?> Whole => _whole.Task;

    public void Append(Frame data)
    {
        if (Whole.IsCompleted || !TryKeep(data.Payload))
        {
            return;
        }
        if (!data.More)
        {
            _bytes.Position = 0;
            _whole.SetResult(_bytes);
        }
        else if (data.Payload.Count > 0)
        {
            Grant(data.Id, data.Payload.Count);
        }
    }

    private bool TryKeep(ReadOnlySpan<byte> bytes)
    {
        if (_bytes.Length + bytes.Length > Limit)
        {
            _whole.SetResult(null);
            return false;
        }
        try
        {
            _bytes.Write(bytes);
            return true;
        }
        catch (OutOfMemoryException error)
        {
            _whole.SetException(error);
            return false;
        }
    }

    private void Grant(uint id, int bytes) => _connection.Send(new Frame(Kind.Credit, id) { Argument = bytes });
}
