using System.Buffers;
using System.Diagnostics;
using System.IO.Pipelines;
using Microsoft.AspNetCore.Http;
using Microsoft.AspNetCore.Http.Features;

namespace Hearth.Worker;

/// <summary>A response on its way out. Small writes wait for a flush or the end, so that most take one frame.</summary>
internal sealed class Response(Connection connection, Frame request, CancellationToken callerGone)
    : HttpResponseFeature, IHttpResponseBodyFeature
{
    private const int MostHeldBack = 64 << 10;

    private readonly long _startedAt = Stopwatch.GetTimestamp();
    private readonly bool _sendsBody = !request.Payload.AsSpan().StartsWith("HEAD\n"u8);
    private readonly ArrayBufferWriter<byte> _heldBack = new();
    private readonly Stack<Func<Task>> _onStarting = new();
    private readonly Stack<Func<Task>> _onCompleted = new();
    private Stream? _stream;
    private PipeWriter? _writer;
    private bool _hasBody;
    private bool _hasSentHead;

    public Credit Credit { get; } = new();
    public bool HasEnded { get; private set; }
    public override bool HasStarted => _hasBody || _hasSentHead;
    public Stream Stream => _stream ??= new ResponseStream(this);
    public PipeWriter Writer => _writer ??= PipeWriter.Create(Stream, new StreamPipeWriterOptions(leaveOpen: true));

    public override void OnStarting(Func<object, Task> callback, object state) => _onStarting.Push(() => callback(state));

    public override void OnCompleted(Func<object, Task> callback, object state) => _onCompleted.Push(() => callback(state));

    public void DisableBuffering() { }

    public Task StartAsync(CancellationToken cancellationToken = default) => Flush();

    public Task SendFileAsync(string path, long offset, long? count, CancellationToken cancellationToken = default) =>
        SendFileFallback.SendFileAsync(Stream, path, offset, count, cancellationToken);

    public async Task Write(ReadOnlyMemory<byte> bytes)
    {
        ObjectDisposedException.ThrowIf(HasEnded, typeof(HttpResponse));
        callerGone.ThrowIfCancellationRequested();
        _hasBody = true;
        if (!_sendsBody)
        {
            return;
        }
        if (_heldBack.WrittenCount + bytes.Length <= MostHeldBack)
        {
            _heldBack.Write(bytes.Span);
            return;
        }
        await Flush();
        await Send(bytes, isLast: false);
    }

    public Task Flush() => SendHeldBack(isLast: false);

    public async Task CompleteAsync()
    {
        if (_writer is not null && !HasEnded)
        {
            await _writer.CompleteAsync();
        }
        await SendHeldBack(isLast: true);
    }

    /// <summary>Ends the request of a caller that has gone.</summary>
    public void Abandon() => End(_hasSentHead
        ? new Frame(Kind.Data, request.Id)
        : new Frame(Kind.Response, request.Id) { Status = StatusCodes.Status499ClientClosedRequest });

    public void Fail(string description)
    {
        if (HasEnded)
        {
            // hearth ignores frames for a request that has ended.
            Console.Error.WriteLine(description);
        }
        End(Frame.Failed(request.Id, description));
    }

    public async Task RunCompletionCallbacks()
    {
        while (_onCompleted.TryPop(out var callback))
        {
            try
            {
                await callback();
            }
            catch (Exception error)
            {
                Console.Error.WriteLine(Failures.Describe(error));
            }
        }
    }

    private void End(Frame last)
    {
        if (!HasEnded)
        {
            HasEnded = true;
            connection.Send(last);
        }
    }

    private async Task SendHeldBack(bool isLast)
    {
        if (!HasEnded && (isLast || !_hasSentHead || _heldBack.WrittenCount > 0))
        {
            await Send(_heldBack.WrittenMemory, isLast);
            _heldBack.ResetWrittenCount();
        }
    }

    private async Task Send(ReadOnlyMemory<byte> bytes, bool isLast)
    {
        while (_onStarting.TryPop(out var callback))
        {
            await callback();
        }
        do
        {
            var count = await Credit.Take(bytes.Length, callerGone);
            var more = !isLast || count < bytes.Length;
            var frame = _hasSentHead ? new Frame(Kind.Data, request.Id) { More = more } : Head(more);
            (_hasSentHead, HasEnded) = (true, !more);
            connection.Send(frame, bytes.Span[..count]);
            bytes = bytes[count..];
        }
        while (!bytes.IsEmpty);
    }

    private Frame Head(bool more)
    {
        if (StatusCode is < 200 or > 999)
        {
            throw new InvalidOperationException($"{StatusCode} is not a status that a response can have");
        }
        var head = Heads.FormatResponse(Headers);
        return new Frame(Kind.Response, request.Id)
        {
            More = more,
            Status = StatusCode,
            Argument = head.Length,
            Payload = head,
            ElapsedMicroseconds = (uint)Math.Ceiling(Stopwatch.GetElapsedTime(_startedAt).TotalMicroseconds),
        };
    }
}
