//! A socket that is read in batches while only watches keep it busy.
//!
//! Waking for each change of a large rollout costs more than the change itself. The runtime wakes for every packet of a
//! socket that it knows, so between two batches the socket is taken from it.

use std::io::{self, ErrorKind, Write};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep_until};

const BATCH_INTERVAL: Duration = Duration::from_millis(50);
/// After a quiet spell, this many changes are read at once, each as it comes.
const UNBATCHED: u32 = 10;
/// A batch of this many bytes may have filled the socket's buffer, so the server has more to send at once.
const BACKLOG: usize = 64 << 10;

/// An HTTP/2 connection that is quiet for this long is pinged. It can die alone, while new ones work.
pub const PING_AFTER: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// Tells when an HTTP/2 connection is dead: after a ping it has sent no bytes at all, not only no answer.
pub struct Silence {
    timer: Pin<Box<Sleep>>,
    is_pinged: bool,
}

impl Silence {
    pub fn new() -> Self {
        Self { timer: Box::pin(sleep_until(Instant::now() + PING_AFTER)), is_pinged: false }
    }

    /// Passes on the result of a read, or an error in place of a wait that has lasted too long.
    pub fn limit(&mut self, read: Poll<io::Result<()>>, cx: &mut Context) -> Poll<io::Result<()>> {
        if read.is_ready() {
            self.is_pinged = false;
            self.timer.as_mut().reset(Instant::now() + PING_AFTER);
            return read;
        }
        // In two steps, so that the time in which this process did not run, and sent no ping, does not count.
        while self.timer.as_mut().poll(cx).is_ready() {
            if std::mem::replace(&mut self.is_pinged, true) {
                return Poll::Ready(Err(ErrorKind::TimedOut.into()));
            }
            self.timer.as_mut().reset(Instant::now() + PING_TIMEOUT);
        }
        Poll::Pending
    }
}

/// The replies that somebody is waiting for. Each holds a clone, and meanwhile no socket pauses.
#[derive(Clone, Default)]
pub struct AwaitedReplies(Arc<()>);

pub struct Socket {
    /// One of these two holds the socket.
    reading: Option<TcpStream>,
    paused: Option<(std::net::TcpStream, Pin<Box<Sleep>>)>,
    awaited: Weak<()>,
    /// The bytes read since it last had none to give.
    batch: usize,
    last_due: Option<Instant>,
}

impl Socket {
    pub fn new(stream: TcpStream, awaited: &AwaitedReplies) -> Self {
        Self { reading: Some(stream), paused: None, awaited: Arc::downgrade(&awaited.0), batch: 0, last_due: None }
    }

    fn may_pause(&self) -> bool {
        self.awaited.strong_count() <= 1
    }

    fn resume(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        if let Some((stream, _)) = self.paused.take() {
            self.reading = Some(TcpStream::from_std(stream)?);
        }
        self.reading.as_mut().map(Pin::new).ok_or(ErrorKind::NotConnected.into())
    }

    /// Pauses until the next batch is due, unless it is due already.
    fn end_batch(&mut self) -> io::Result<()> {
        let now = Instant::now();
        let earliest = now.checked_sub(BATCH_INTERVAL * UNBATCHED).unwrap_or(now);
        let due = (self.last_due.map_or(earliest, |last| last.max(earliest)).min(now)) + BATCH_INTERVAL;
        self.last_due = Some(due);
        if let Some(stream) = self.reading.take_if(|_| due > now) {
            self.paused = Some((stream.into_std()?, Box::pin(sleep_until(due))));
        }
        Ok(())
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let may_pause = self.may_pause();
        loop {
            if let Some((_, pause)) = self.paused.as_mut().filter(|_| may_pause) {
                ready!(pause.as_mut().poll(cx));
            }
            let before = buffer.filled().len();
            if let Poll::Ready(read) = self.resume()?.poll_read(cx, buffer) {
                self.batch += buffer.filled().len() - before;
                return Poll::Ready(read);
            }
            if !(1..BACKLOG).contains(&std::mem::take(&mut self.batch)) || !may_pause {
                return Poll::Pending;
            }
            self.end_batch()?;
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // HTTP/2 answers each batch with a window update, which must not end the pause.
        match self.paused.as_mut().map(|(stream, _)| stream.write(bytes)) {
            Some(Ok(written)) => Poll::Ready(Ok(written)),
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => Poll::Ready(Err(error)),
            _ => self.resume()?.poll_write(cx, bytes),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.resume()?.poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// The clock is paused and never moves by itself, since the test yields in place of waiting.
    async fn read_now(socket: &mut Socket) -> usize {
        loop {
            match socket.read(&mut [0; 64]).now_or_never() {
                Some(read) => return read.unwrap(),
                None if socket.paused.is_some() => return 0,
                None => tokio::task::yield_now().await,
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_connection_that_sends_nothing_is_dead() {
        let mut silence = Silence::new();
        for _ in 0..5 {
            let waiting = std::future::poll_fn(|cx| silence.limit(Poll::Pending, cx));
            assert!(tokio::time::timeout(Duration::from_secs(7), waiting).await.is_err());
            std::future::poll_fn(|cx| silence.limit(Poll::Ready(Ok(())), cx)).await.unwrap();
        }
        let began = Instant::now();
        std::future::poll_fn(|cx| silence.limit(Poll::Pending, cx)).await.unwrap_err();
        assert_eq!(began.elapsed().as_secs(), 8);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_read_in_batches_unless_a_reply_is_awaited() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let awaited = AwaitedReplies::default();
        let mut socket = Socket::new(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap(), &awaited);
        let (mut server, _) = listener.accept().await.unwrap();
        server.set_nodelay(true).unwrap();
        let mut send = async |socket: &mut Socket| {
            assert!(socket.read(&mut [0]).now_or_never().is_none());
            server.write_all(b"x").await.unwrap();
            read_now(socket).await
        };
        for _ in 0..=UNBATCHED {
            assert_eq!(send(&mut socket).await, 1);
        }
        assert_eq!(send(&mut socket).await, 0);
        socket.write_all(b"window update").await.unwrap();
        assert_eq!(read_now(&mut socket).await, 0, "a write leaves it paused");

        tokio::time::advance(BATCH_INTERVAL * 2).await;
        assert_eq!(read_now(&mut socket).await, 1);
        while send(&mut socket).await > 0 {}
        let _reply = awaited.clone();
        assert_eq!(read_now(&mut socket).await, 1);
        assert_eq!(server.read(&mut [0; 64]).await.unwrap(), b"window update".len());
    }
}
