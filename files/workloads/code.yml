# Writing, mending and explaining programs. A change to this text changes what `bench` and `tune` measure.
format: 1
questions:
  - >-
    Write a Python class that limits requests with a token bucket. It takes a rate and a burst size, is safe to call
    from several threads, and takes its clock as an argument so that tests need not sleep. Add three pytest tests.
  - |
    This Go function sometimes returns before every download has ended, and `go test -race` complains. Mend it, and let
    it run at most four downloads at once.

    ```go
    func FetchAll(urls []string) (map[string][]byte, error) {
        pages := map[string][]byte{}
        var wg sync.WaitGroup
        var failure error
        for _, url := range urls {
            go func() {
                wg.Add(1)
                defer wg.Done()
                body, err := fetch(url)
                if err != nil {
                    failure = err
                }
                pages[url] = body
            }()
        }
        wg.Wait()
        return pages, failure
    }
    ```
  - >-
    In PostgreSQL I have orders(id, customer_id, placed_at, total_cents) and refunds(id, order_id, paid_at, cents).
    Write a query that gives, for each month of last year, the revenue after refunds and the share of it that came
    from customers who ordered for the first time in that month. Which indexes would help?
  - |
    Turn this into TypeScript with strict types, and use async and await in place of the callbacks.

    ```js
    function loadProfile(id, done) {
      cache.get("profile:" + id, function (err, hit) {
        if (hit) return done(null, JSON.parse(hit));
        db.query("select * from users where id = ?", [id], function (err, rows) {
          if (err) return done(err);
          if (!rows.length) return done(new Error("no such user"));
          var profile = { id: rows[0].id, name: rows[0].name, joined: new Date(rows[0].created) };
          cache.set("profile:" + id, JSON.stringify(profile), 300, function () { done(null, profile); });
        });
      });
    }
    ```
  - >-
    Write a Rust function that parses durations such as "1h30m", "45s" and "2d 4h" into std::time::Duration, with no
    crates. Give it an error enum that tells an unknown unit from a missing number and from an overflow.
  - >-
    Write a bash script that keeps the last seven daily, four weekly and six monthly backups in a folder of files
    named backup-YYYY-MM-DD.tar.zst, and removes the rest. It needs a --dry-run flag, and must cope with spaces in the
    folder's name.
  - |
    Add type annotations and docstrings to this module, and split the function where that makes it easier to read.
    Its behaviour must not change.

    ```python
    def report(rows, since=None, top=5):
        totals = {}
        skipped = 0
        for r in rows:
            if since and r["day"] < since:
                continue
            if r.get("hours") is None or r["hours"] < 0:
                skipped += 1
                continue
            key = (r["client"].strip().lower(), r["project"])
            totals[key] = totals.get(key, 0) + r["hours"] * r.get("rate", 80)
        best = sorted(totals.items(), key=lambda kv: -kv[1])[:top]
        lines = ["%-20s %-20s %10.2f" % (c, p, v) for (c, p), v in best]
        if skipped:
            lines.append("%d rows skipped" % skipped)
        return "\n".join(lines)
    ```
  - >-
    Implement a ring buffer of bytes in C11 for one producer and one consumer, with no locks. Show the header and the
    source, and say in comments why each atomic operation has the memory order that it has.
  - >-
    Write a React component for a table of invoices that can be sorted by any column and filtered by a search box.
    Keep the sort order in the URL, wait 200 ms after typing before filtering, and make it usable by keyboard.
  - |
    Why does this take minutes on a file of a million lines? Rewrite it so that it takes seconds.

    ```java
    List<String> seen = new ArrayList<>();
    String out = "";
    for (String line : Files.readAllLines(path)) {
        String user = line.split(",")[2].replaceAll("\\s+", "").toLowerCase();
        if (!seen.contains(user)) {
            seen.add(user);
            out += user + "\n";
        }
    }
    Files.writeString(target, out);
    ```
  - >-
    Write a Dockerfile and a Compose file for a FastAPI service with PostgreSQL. The image should be built in two
    stages, run as a user other than root and have a health check. The service must wait until the database is ready.
  - >-
    Write a Python function that takes tasks, each with a duration and the names of the tasks that it waits for, and
    returns the earliest start of each and the critical path. A cycle should raise an error that lists its tasks.
  - >-
    Design the JSON API of a library's loans: borrowing, renewing, returning and reserving a book. Write it as an
    OpenAPI 3.1 document in YAML, with the error replies.
  - |
    Write table-driven tests for this function, with the edge cases. If you find a bug, say so and mend it.

    ```go
    // Merge joins the intervals that overlap or touch.
    func Merge(spans [][2]int) [][2]int {
        sort.Slice(spans, func(i, j int) bool { return spans[i][0] < spans[j][0] })
        out := [][2]int{spans[0]}
        for _, s := range spans[1:] {
            last := &out[len(out)-1]
            if s[0] < last[1] {
                last[1] = s[1]
            } else {
                out = append(out, s)
            }
        }
        return out
    }
    ```
  - >-
    Write a PyTorch training loop for an image classifier with mixed precision, gradient clipping, a cosine schedule
    after a warm-up, and checkpoints from which an interrupted run goes on exactly where it was.
  - >-
    Write a recursive descent parser and an evaluator in Kotlin for arithmetic with + - * / ^, brackets, unary minus
    and named variables. An error should give the column at which it was found.
