"""Raw answers that break HTTP's rules, and that Chromium reads as "hi"."""

OK, TWO, CHUNKS = b"HTTP/1.1 200 OK\r\n", b"Content-Length: 2\r\n", b"\r\n2\r\nhi\r\n0\r\n\r\n"
SAY_HI = [
    OK + TWO + b"\r\nhi, and more than was announced",
    OK + TWO + TWO + b"\r\nhi",
    OK + TWO + b"Transfer-Encoding: chunked\r\n" + CHUNKS,
    OK + b"Content-Length : 2\r\nNo colon\r\nA space: 1\r\n: no name\r\nFolded: a\r\n b\r\n\r\nhi!",
    OK + TWO + b"Transfer-Encoding: identity\r\n\r\nhi",
    OK + b"Content-Length: two\r\n\r\nhi",
    b"\r\nHTTP/1.0 200\nContent-Length: 2\n\nhi",
    b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + TWO + b"\r\nhi",
]
